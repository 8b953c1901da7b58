select
    scopes.scope_id,
    scopes.feature_set,
    scopes.scaling,
    best_fits.algorithm,
    best_fits.k,
    best_fits.verdict,
    best_fits.runner_up_k,
    best_fits.is_chosen
from {{ ref('best_k') }} as best_fits
inner join {{ ref('scopes') }} as scopes on best_fits.scope_id = scopes.scope_id
order by scopes.scope_id asc, best_fits.is_chosen desc, best_fits.algorithm asc
