"""Convolutional coding beside SPORCO: one thread, float32, the same pictures, M = 32 and 11×11.

SPORCO's penalty is λ/2, and its pictures wrap around. One scorer, a plain accelerated proximal
gradient by FFT that is neither side's, scores every filter bank on held-out pictures.

Parts: learning, coding, scaling, comparison, restoration, and search, which tunes SPORCO.
"""

import sys
import tracemalloc
import warnings
from statistics import median

import numpy as np
import sporco.fft
from scipy import fft, signal
from skimage import color, data
from sporco.admm.cbpdn import ConvBPDN
from sporco.dictlrn.cbpdndl import ConvBPDNDictLearn
from sporco.dictlrn.onlinecdl import OnlineConvBPDNDictLearn

from bipviewer import ConvolutionalCoding, Run, load_dataset
from bipviewer.core import TrainingData, denoise, inpaint, reconstruct
from bipviewer.core.arrays import unit_rows
from bipviewer.core.preprocessing import whiten_picture
from bipviewer.core.solvers import convolution
from bipviewer.runs.snapshot import picture_features
from tests.benchmarks import restoration as restoring
from tests.benchmarks.timing import side_by_side, timed

M, SIDE, SPARSITY = 32, 11, 4.0
FIXED = {"AutoRho": {"Enabled": False}}
# What `search` found best on the validation pictures.
BEST_CODING_RHO, BEST_LEARNING_RHOS, BEST_ONLINE_RATE = 2.0, (40.0, 10.0), (0.3, 5.0)


def whitened(name):
    picture = getattr(data, name)()
    grey = color.rgb2gray(picture) if picture.ndim == 3 else picture / 255
    return whiten_picture(grey[..., None].astype(np.float32))[..., 0]


WHOLE = [whitened(name) for name in ("camera", "astronaut", "coffee", "chelsea", "gravel")]
TRAIN = np.array([picture[20:148, 160:288] for picture in WHOLE])
VALIDATION = np.array([picture[160:224, 160:224] for picture in WHOLE])
TEST = np.array([picture[230:294, 160:224] for picture in WHOLE])


def score(filters, pictures):
    """Return the least objective for each pixel, with filters M×h×w, on pictures that wrap."""
    sides = pictures.shape[1:]
    bank = fft.rfft2(unit_rows(filters.reshape(M, -1)).reshape(filters.shape).astype("f4"), sides)
    spectra, step = fft.rfft2(pictures), 1 / np.square(np.abs(bank)).sum(axis=0).max()

    def residuals(codes):
        return spectra - (fft.rfft2(codes) * bank).sum(axis=1)

    codes = ahead = np.zeros((len(pictures), M, *sides), np.float32)
    for turn in range(250):
        moved = ahead + step * fft.irfft2(residuals(ahead)[:, None] * bank.conj(), sides)
        last, codes = codes, moved - moved.clip(-step * SPARSITY / 2, step * SPARSITY / 2)
        ahead = codes + turn / (turn + 3) * (codes - last)
    error = np.sum(fft.irfft2(residuals(codes), sides) ** 2)
    return float(error + SPARSITY * np.abs(codes).sum()) / pictures.size


def first_filters():
    return np.random.default_rng(0).standard_normal((SIDE, SIDE, M), np.float32)


def sporco_batch(rhos=None, iterations=150):
    method, settings = "pgm", {"MaxMainIter": iterations}
    if rhos:
        method = "cns"
        settings |= {"CBPDN": {"rho": rhos[0], **FIXED}, "CCMOD": {"rho": rhos[1], **FIXED}}
    options = ConvBPDNDictLearn.Options(settings, dmethod=method)
    learner = ConvBPDNDictLearn(
        first_filters(), TRAIN.transpose(1, 2, 0), SPARSITY / 2, options, dmethod=method
    )
    seconds, filters = timed(learner.solve)
    return seconds, np.moveaxis(filters.squeeze(), 2, 0)


def sporco_online(rate=None, crops=150):
    """It learns from 64×64 crops, on which it is quicker than on the whole pictures."""
    settings = {}
    if rate:
        coding = {"rho": BEST_CODING_RHO, "MaxMainIter": 30, **FIXED}
        settings = {"eta_a": rate[0], "eta_b": rate[1], "CBPDN": coding}
    options, rng = OnlineConvBPDNDictLearn.Options(settings), np.random.default_rng(0)
    learner, clock = OnlineConvBPDNDictLearn(first_filters(), SPARSITY / 2, options, dimK=0), 0
    for index, (y, x) in enumerate(rng.integers(65, size=(crops, 2))):
        crop = TRAIN[index % len(TRAIN), y : y + 64, x : x + 64]
        clock += timed(lambda crop=crop: learner.solve(crop))[0]
    return clock, np.moveaxis(learner.getdict().squeeze(), 2, 0)


def ours(seed):
    """Yield the seconds so far and the filters, at steps that grow by a half."""
    coder = ConvolutionalCoding(overlap=0.0, random_state=seed)
    rows = TrainingData(TRAIN.reshape(len(TRAIN), -1), shape=(128, 128, 1))
    clock = timed(lambda: coder.start(rows))[0]
    for steps in (3, 5, 8, 12, 18, 27, 40, 60, 90, 135, 500):
        clock += timed(lambda steps=steps: coder.train(rows, steps - coder.n_steps_))[0]
        yield clock, coder.filters_[..., 0].copy()


def learning():
    next(ours(0))  # compiles
    curves = [[(clock, score(bank, TEST)) for clock, bank in list(ours(k))] for k in range(3)]
    seconds, value = np.median([curve[-1] for curve in curves], axis=0)
    print(f"Ours: {value:.4f} after 500 steps, {seconds:.1f} s")
    for name, train in {
        "ConvBPDNDictLearn, defaults": sporco_batch,
        "ConvBPDNDictLearn, tuned": lambda: sporco_batch(BEST_LEARNING_RHOS),
        "online, defaults": sporco_online,
        "online, tuned": lambda: sporco_online(BEST_ONLINE_RATE),
    }.items():
        seconds, filters = train()
        target = score(filters, TEST)
        took = median(next((t for t, v in curve if v <= target), np.inf) for curve in curves)
        print(f"{name}: {target:.4f} in {seconds:.1f} s; ours {took:.3f} s, {seconds / took:.0f}×")


def trained():
    return Run("conv", load_dataset(), {"overlap": 0.0}).train(300).learner()


def coding_problem(picture):
    """Zeros around the picture make the two sides' edges alike, so both minimize one objective."""
    return np.pad(picture[SIDE:-SIDE, SIDE:-SIDE], SIDE)


def coding_objective(picture, filters, codes):
    described = signal.fftconvolve(np.moveaxis(codes, 2, 0), filters, axes=(1, 2)).sum(axis=0)
    residual = np.pad(picture, (0, len(described) - len(picture))) - described
    return float(np.sum(residual**2) + SPARSITY * np.abs(codes).sum(dtype=float)) / picture.size


def sporco_codes(picture, filters, rho=None, iterations=200):
    settings = {"MaxMainIter": iterations, "RelStopTol": 0, "FastSolve": bool(rho)}
    options = ConvBPDN.Options(settings | ({"rho": rho, **FIXED} if rho else {}))
    solver = ConvBPDN(np.moveaxis(filters, 0, 2), picture, SPARSITY / 2, options, dimK=0)
    return solver.solve().squeeze()[: 1 - SIDE, : 1 - SIDE]


def coding():
    coder, picture = trained(), coding_problem(WHOLE[0][128:384, 128:384])
    filters = coder.filters_[..., 0]

    def solve(effort):
        found, _ = convolution.solve(picture[None, ..., None], coder.filters_, SPARSITY, effort)
        return found.dense()[0]

    contenders = {
        "ours, encode_picture": lambda: coder.encode_picture(picture),
        "ours, as runs are measured": lambda: solve(convolution.MEASURING),
        "ConvBPDN, defaults": lambda: sporco_codes(picture, filters),
        "ConvBPDN, tuned": lambda: sporco_codes(picture, filters, BEST_CODING_RHO),
    }
    seconds = side_by_side(contenders, rounds=3)
    values = {name: coding_objective(picture, filters, work()) for name, work in contenders.items()}
    for name, taken in seconds.items():
        ratio, excess = taken / seconds["ours, encode_picture"], values[name] / min(values.values())
        print(f"{name:28}{taken:7.3f} s {ratio:6.1f}×  excess objective {excess - 1:.1e}")


def scaling():
    coder = trained()
    pictures = {count: np.tile(WHOLE[0], (count, 1)) for count in (1, 10, 40)}
    work = {count: lambda p=picture: coder.encode_picture(p) for count, picture in pictures.items()}
    for count, seconds in side_by_side(work, rounds=3).items():
        tracemalloc.start()
        size = work[count]().nbytes
        beside = (tracemalloc.get_traced_memory()[1] - size) / 1e6
        tracemalloc.stop()
        print(
            f"{count} × 512×512: {seconds:.2f} s, {beside:.0f} MB beside {size / 1e6:.0f} of codes"
        )


def comparison():
    patches = load_dataset()
    print("| method | M | α | λ | error, % | active codes | feature kbit | total kbit |")
    for method, size, overlap, sparsity in (
        *(("bip", size, alpha, 2) for size, alpha in ((150, 0), (150, 0.01), (150, 0.1))),
        *(("bip", size, 0.01, 2) for size in (32, 400)),
        *(("conv", 32, alpha, 4) for alpha in (0, 0.01, 0.1)),
        ("conv", 8, 0.01, 4),
    ):
        knobs = {"n_components": size, "overlap": overlap, "sparsity": sparsity}
        found = Run(method, patches, knobs).train().measures
        print(
            f"| `{method}` | {size} | {overlap} | {sparsity} | {100 * found.relative_error:.1f} | "
            f"{found.active_codes:.1f} | {found.feature_bits / 1000:.0f} | "
            f"{found.total_bits / 1000:,.0f} |"
        )


def restoration():
    """The runs learn from photographs that none of the restored pictures is among."""
    learned_from = load_dataset([data.rocket(), data.gravel(), data.stereo_motorcycle()[0]])
    banks = [picture_features(Run(method, learned_from).train()) for method in ("bip", "conv")]
    print("| picture | denoised: bip | conv | half missing: bip | conv | rebuilt: bip | conv |")
    for name, clean in restoring.pictures():
        noisy, mask = restoring.with_noise(clean), restoring.half_of(clean)
        results = [denoise(noisy, restoring.SIGMA, bank) for bank in banks]
        results += [inpaint(clean, mask, bank) for bank in banks]
        results += [reconstruct(clean, 10, bank) for bank in banks]
        restoring.print_row(name, *(restoring.psnr(clean, result) for result in results))


def search():
    filters, picture = trained().filters_[..., 0], coding_problem(WHOLE[1][:128, 128:256])
    for rho in (1, 2, 4, 8, 16):
        codes = sporco_codes(picture, filters, rho)
        print("coding", rho, coding_objective(picture, filters, codes))
    for rhos in ((5, 10), (15, 1), (15, 10), (15, 100), (40, 10)):
        print("learning", rhos, score(sporco_batch(rhos)[1], VALIDATION))
    for rate in ((0.03, 5), (0.1, 5), (0.3, 5), (1, 5), (10, 5), (0.3, 50), (1, 50)):
        print("online", rate, score(sporco_online(rate)[1], VALIDATION))


if __name__ == "__main__":
    warnings.simplefilter("ignore", DeprecationWarning)
    sporco.fft.pyfftw_threads = 1
    for part in sys.argv[1:] or ["learning", "coding", "scaling"]:
        globals()[part]()
