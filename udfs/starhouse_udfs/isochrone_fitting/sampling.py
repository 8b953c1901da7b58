"""Sequential Monte Carlo with likelihood tempering: the likelihood's exponent increases from 0 (the prior) to 1.

The posterior often has separate modes for a young and an old solution. A population of particles samples both in
proportion to their probability, whereas a single walker or an optimiser would converge to one. A chain is one such
population. The chains share the exponents, but no particles, so their agreement tests the convergence.
"""

from dataclasses import dataclass

import numpy as np

from starhouse_udfs.isochrone_fitting.parameters import N_ISOCHRONE_PARAMETERS, N_PARAMETERS
from starhouse_udfs.isochrone_fitting.posterior import Posterior
from starhouse_udfs.isochrone_fitting.systematics import compute_systematic_errors

# The number of independent chains.
N_CHAINS = 4
# (particles per chain, Metropolis moves per stage) of each attempt. The next is made only if the chains disagree.
ATTEMPTS = ((64, 5), (160, 8))
# The first particles are resampled from this many prior draws for each particle.
PRIOR_DRAWS_PER_PARTICLE = 6
# Each increment of the exponent is the largest that keeps this effective sample size, as a fraction of the particles.
MIN_EFFECTIVE_FRACTION = 0.5
# The number of Metropolis moves in a round at exponent 1. Each move contributes every particle to the draws.
MOVES_PER_ROUND = 8
# The rounds end when the Gelman-Rubin statistic of every parameter of the isochrone is at most this.
TARGET_R_HAT = 1.08
# The maximum number of rounds.
MAX_FINAL_ROUNDS = 10
# The maximum number of tempering stages. The last one sets the exponent to 1.
MAX_STAGES = 40
# The range of the scale of a step within a mode, relative to the difference between two particles.
STEP_SCALE_RANGE = (0.25, 0.7)
# The probability that a step has the scale 1, which moves a particle between modes.
JUMP_PROBABILITY = 0.05
# A chain with a larger deficit (see `run_chains`) is in a negligible mode, and is discarded.
MAX_LOG_DEFICIT = 4.0
# Convergence requires this many chains that are not discarded.
MIN_AGREEING_CHAINS = 3
# It also requires at most this Gelman-Rubin statistic among those chains.
MAX_R_HAT = 1.25


@dataclass(frozen=True)
class Samples:
    """The result of the sampler.

    Attributes:
        draws: (n_draws, N_PARAMETERS) equally weighted posterior draws, in random order.
        is_converged: Whether the chains agree.
    """

    draws: np.ndarray
    is_converged: bool


def sample_posterior(posterior: Posterior, rng: np.random.Generator) -> Samples:
    """Sample `posterior` with N_CHAINS chains, and repeat with more particles if they disagree."""
    for n_particles, moves_per_stage in ATTEMPTS:
        chains, log_deficits = run_chains(posterior, rng, N_CHAINS, n_particles, moves_per_stage)
        chains = chains[log_deficits <= MAX_LOG_DEFICIT]
        if is_converged := len(chains) >= MIN_AGREEING_CHAINS and compute_r_hat(chains).max() <= MAX_R_HAT:
            break
    return Samples(rng.permutation(np.concatenate(chains)), bool(is_converged))


def compute_r_hat(chains: np.ndarray) -> np.ndarray:
    """Return the Gelman-Rubin statistic of each isochrone parameter of the (n_chains, n_draws, N_PARAMETERS) `chains`.

    The variance within a chain includes the systematic error, since a disagreement far below it changes no result.
    """
    values = chains[..., :N_ISOCHRONE_PARAMETERS]
    systematic_variance = (compute_systematic_errors(chains.mean(axis=1)) ** 2).mean(axis=0)
    within_variance = values.var(axis=1).mean(axis=0) + systematic_variance
    return np.sqrt(1 + values.mean(axis=1).var(axis=0, ddof=1) / within_variance)


def run_chains(
    posterior: Posterior, rng: np.random.Generator, n_chains: int, n_particles: int, moves_per_stage: int
) -> tuple[np.ndarray, np.ndarray]:
    """Run `n_chains` independent chains of `n_particles` particles each.

    Returns:
        The (n_chains, MOVES_PER_ROUND * n_particles, N_PARAMETERS) draws, and each chain's deficit relative to the best
        chain. The deficit is the smaller of two: that of the log evidence, whose estimate is noisy, and that of the
        mean log posterior, which ignores a mode's volume.
    """
    particles = posterior.prior.sample(rng, n_chains * n_particles * PRIOR_DRAWS_PER_PARTICLE)
    log_likelihoods = posterior.compute_log_likelihood(particles)
    exponent, log_evidences = 0.0, np.zeros(n_chains)
    for remaining_stages in reversed(range(MAX_STAGES)):
        maxima = log_likelihoods.reshape(n_chains, -1).max(axis=1)
        log_ratios = log_likelihoods.reshape(n_chains, -1) - maxima[:, None]
        increment = _select_increment(log_ratios, 1 - exponent, n_particles) if remaining_stages else 1 - exponent
        weights = np.exp(increment * log_ratios)
        log_evidences += increment * maxima + np.log(weights.mean(axis=1))
        # Systematic resampling draws the next particles in proportion to their importance weights. The weights of each
        # chain sum to 1, so chain c occupies the interval from c to c + 1 of the cumulative sum.
        positions = np.arange(n_chains * n_particles) + rng.uniform(1e-6, 1 - 1e-6, n_chains).repeat(n_particles)
        selected = np.searchsorted(np.cumsum(weights / weights.sum(axis=1, keepdims=True)), positions / n_particles)
        particles, log_likelihoods, exponent = particles[selected], log_likelihoods[selected], exponent + increment
        log_priors = posterior.prior.compute_log_density(particles)
        for _ in range(moves_per_stage):
            _move_particles(posterior, rng, particles, log_likelihoods, log_priors, exponent, n_particles)
        if exponent > 1 - 1e-9:
            break
    draws = []
    for round_count in range(1, MAX_FINAL_ROUNDS + 1):
        for _ in range(MOVES_PER_ROUND):
            _move_particles(posterior, rng, particles, log_likelihoods, log_priors, 1.0, n_particles)
            draws.append(particles.reshape(n_chains, n_particles, N_PARAMETERS).copy())
        # Thinning by the number of rounds keeps the number of draws constant.
        chains = np.concatenate(draws[::-round_count], axis=1)
        if n_chains == 1 or compute_r_hat(chains).max() <= TARGET_R_HAT:
            break
    log_posteriors = (log_likelihoods + log_priors).reshape(n_chains, -1).mean(axis=1)
    log_deficits = np.minimum(log_evidences.max() - log_evidences, log_posteriors.max() - log_posteriors)
    return chains, log_deficits


def _select_increment(log_ratios: np.ndarray, max_increment: float, n_particles: int) -> float:
    """Return the largest increment in a geometric series that keeps MIN_EFFECTIVE_FRACTION, or else the smallest."""
    increments = max_increment * 0.75 ** np.arange(32)
    weights = np.exp(increments[:, None, None] * log_ratios)
    effective_sizes = (weights.sum(axis=2) ** 2 / (weights**2).sum(axis=2)).mean(axis=1)
    is_acceptable = effective_sizes >= MIN_EFFECTIVE_FRACTION * n_particles
    return float(increments[is_acceptable.argmax() if is_acceptable.any() else -1])


def _move_particles(
    posterior: Posterior,
    rng: np.random.Generator,
    particles: np.ndarray,
    log_likelihoods: np.ndarray,
    log_priors: np.ndarray,
    exponent: float,
    chain_size: int,
) -> None:
    """Apply one differential-evolution Metropolis step (ter Braak 2006), updating the three arrays in place.

    Each run of `chain_size` consecutive particles is one chain.
    """
    n_particles = len(particles)
    chain_starts = np.arange(n_particles) // chain_size * chain_size
    first_indices, second_indices = chain_starts + rng.integers(chain_size, size=(2, n_particles))
    is_jump = rng.random((n_particles, 1)) < JUMP_PROBABILITY
    scales = np.where(is_jump, 1, rng.uniform(*STEP_SCALE_RANGE, is_jump.shape))
    # The isochrone's parameters are strongly correlated, so a step changes them all, and some of the others.
    is_changed = is_jump | (rng.random(particles.shape) < rng.random(is_jump.shape))
    is_changed[:, :N_ISOCHRONE_PARAMETERS] = True
    proposals = particles + (particles[first_indices] - particles[second_indices]) * scales * is_changed
    new_log_priors, new_log_likelihoods = posterior.prior.compute_log_density(proposals), np.full(n_particles, -np.inf)
    is_in_support = np.isfinite(new_log_priors)
    new_log_likelihoods[is_in_support] = posterior.compute_log_likelihood(proposals[is_in_support])
    is_accepted = -rng.exponential(size=n_particles) < new_log_priors - log_priors + exponent * (
        new_log_likelihoods - log_likelihoods
    )
    particles[is_accepted], log_likelihoods[is_accepted], log_priors[is_accepted] = (
        proposals[is_accepted],
        new_log_likelihoods[is_accepted],
        new_log_priors[is_accepted],
    )
