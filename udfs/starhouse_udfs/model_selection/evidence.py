"""Compute the marginal likelihood (evidence) of a partition under a model with one Gaussian per group."""

from dataclasses import dataclass

import numpy as np

# The minimum variance of a feature within groups, as a fraction of its variance over all rows. Without this bound and
# the next, identical rows would have unbounded evidence.
_MIN_VARIANCE = 1e-20
# The minimum variance of a group, as a fraction of the pooled variance.
_MIN_RELATIVE_VARIANCE = 1e-6


def get_prior_weight(p: int) -> int:
    """Return the weight, in rows, of the covariance prior for `p` features: twice the minimum that gives it a mean."""
    return 2 * (p + 2)


@dataclass(frozen=True)
class GaussianGroups:
    """One Gaussian for each of k groups in p features.

    Attributes:
        rows: Each group's (n, p) rows.
        sizes: (k,) row counts.
        means: (k, p) means.
        scatters: (k, p, p) sums of products about the means.
        covariances: (k, p, p) posterior covariance matrices.
        log_evidence: The log marginal likelihood in nats, up to a constant per row.
    """

    rows: list[np.ndarray]
    sizes: np.ndarray
    means: np.ndarray
    scatters: np.ndarray
    covariances: np.ndarray
    log_evidence: float

    @classmethod
    def from_rows(cls, rows: list[np.ndarray]) -> GaussianGroups:
        """Fit a Gaussian to each group's (n, p) `rows`, whose features have unit variance over all groups.

        Each covariance has an inverse-Wishart prior with a weight of v rows, centred on a matrix P that has the shape
        of the pooled covariance and approximately the group's own scale. With the posterior covariance C, Laplace's
        approximation of the log evidence of a group of n rows is, up to a constant per row,

            v/2 log|P| - (n + v)/2 log|C| - p(p + 1)/4 log(1 + (n - 1)/v).

        Encoding the group of each of the N rows adds n log(n / N), which exactly cancels the gain from splitting a
        uniform distribution. The group's mean, scale and weight incur a parameter penalty of p + 3 nats.
        """
        sizes, means = np.array([len(group) for group in rows]), np.array([group.mean(axis=0) for group in rows])
        scatters = np.array([(group - mean).T @ (group - mean) for group, mean in zip(rows, means, strict=True)])
        p, dof = means.shape[1], sizes - 1
        v = get_prior_weight(p)

        # Correlations are shrunk with a weight of p rows, so that the pooled covariance is never singular.
        within_scatter, total_dof = scatters.sum(axis=0), max(dof.sum(), 1)
        pooled_covariance = within_scatter / (total_dof + p)
        np.fill_diagonal(pooled_covariance, np.diag(within_scatter) / total_dof + _MIN_VARIANCE)
        relative_variances = np.einsum("ij,kij->k", np.linalg.inv(pooled_covariance), scatters) / (p * dof.clip(1))
        prior_scales = relative_variances.clip(_MIN_RELATIVE_VARIANCE) ** (p * dof / (p * dof + v))
        priors = prior_scales[:, None, None] * pooled_covariance
        covariances = (scatters + v * priors) / (dof + v)[:, None, None]
        evidence = (
            v / 2 * np.linalg.slogdet(priors).logabsdet
            - (sizes + v) / 2 * np.linalg.slogdet(covariances).logabsdet
            - p * (p + 1) / 4 * np.log1p(dof / v)
            + sizes * np.log(sizes / sizes.sum())
            - (p + 3)
        )
        return cls(rows, sizes, means, scatters, covariances, float(evidence.sum()))
