description: Turner and Sahani 2007 with learned parameters, which finds sentences (figure 3A).

# The model of `turner2007`.
kernel: matern12
link: softplus
link_offset: 0
smoothness_sd: 0.5

# The length-scale, the variance and the dispersion are learned from the evidence. Speech has an
# optimum at each of its scales, and this range selects the one that the paper's figure shows.
timescale: auto
timescale_range: 0.5s-8s
