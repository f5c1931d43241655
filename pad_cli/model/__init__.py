"""The generative model: priors, links, the posterior over a stretch of nodes, and draws from it."""
