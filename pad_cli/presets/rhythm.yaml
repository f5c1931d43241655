description: For spectrum. The modulation spectrum of Ding et al. 2017, to compare speech and music.

# They take the spectrum of each cochlear band's envelope, and the RMS over the bands. One broadband envelope
# would miss a change of note or of vowel at the same level.
bands: 28
spectrum_range: 0.5-32

# Their code squares each envelope before its transform. That is the power itself, which needs no fit.
spectrum_power: 2
method: rms
