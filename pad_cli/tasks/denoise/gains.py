"""How much to keep of each cell of a spectrogram, from γ, its power over the noise's.

    gain = fade · logistic(_BIAS + _CEPSTRAL · c + _PATCH · log(patch(γ) + _PATCH_FLOOR) + _ACROSS · across(log(1 + g)))

`patch` and `across` are local means, and g is γ up to _SURE. c is the log of the SNR, smoothed in time but
for the cepstral coefficients that rise above chance, which are a vowel's formants and its pitch (after Breithaupt,
Gerkmann and Martin 2008).
"""

import numpy as np
from scipy import fft

from pad_cli.numerics.running import running_mean

# These four weights were chosen for the best SNR and PESQ of speech in real, white and pink noise.
_BIAS = -0.8
_CEPSTRAL = 0.8
_PATCH = 0.25
_ACROSS = 1.1
# Below this, a patch's ups and downs are the noise's own, and say nothing more.
_PATCH_FLOOR = 0.3
# Half-widths: of a patch, in frames and in bins, and across about a formant.
_PATCH_WIDTH = 2
_ACROSS_BINS = 12
# A cell vouches for its neighbours no more than one with this γ does, or clean speech would keep the rumble under it.
_SURE = 10.0
# SNR = max(γ / _MARGIN − 1, _LEAST_SNR). Six cells of noise in seven stay under this margin.
_MARGIN = 2.0
_LEAST_SNR = 0.05
# A cepstral coefficient of noise has up to about this power, over so many frames each way.
_CHANCE = 4.0
_CHANCE_FRAMES = 5
# Such coefficients are smoothed over about a phoneme each way, so that no ripple of the noise is heard as a tone.
_SMOOTHING_FRAMES = 9
# A ripple that stands alone is dropped: the gain fades out as the mean of γ around it falls between these.
_OCCUPIED, _EMPTY = 1.4, 0.9
# All the means together reach less far than this.
REACH_FRAMES = 12


def gains_for(ratios: np.ndarray) -> np.ndarray:
    """`ratios` is γ, as (frames, bins)."""
    log_odds = _BIAS + _CEPSTRAL * _smoothed_log_snr(ratios)
    log_odds += _PATCH * np.log(_local_mean(ratios, _PATCH_WIDTH, _PATCH_WIDTH) + _PATCH_FLOOR)
    log_odds += _ACROSS * _local_mean(np.log(1 + ratios.clip(max=_SURE)), _PATCH_WIDTH, _ACROSS_BINS)
    around = _local_mean(ratios, _SMOOTHING_FRAMES, _ACROSS_BINS)
    # scipy's expit takes several times as long.
    return ((around - _EMPTY) / (_OCCUPIED - _EMPTY)).clip(0, 1) / (1 + np.exp(-log_odds.clip(-30)))


def _smoothed_log_snr(ratios: np.ndarray) -> np.ndarray:
    cepstra = fft.dct(np.log(np.maximum(ratios / _MARGIN - 1, _LEAST_SNR)), 1, norm="ortho")
    chance = _CHANCE / np.maximum(_local_mean(cepstra**2, _CHANCE_FRAMES, 2), _CHANCE)
    cepstra += chance * (running_mean(cepstra, _SMOOTHING_FRAMES, axis=0) - cepstra)
    return fft.idct(cepstra, 1, norm="ortho")


def _local_mean(values: np.ndarray, frames: int, bins: int) -> np.ndarray:
    return running_mean(running_mean(values, frames, axis=0), bins)
