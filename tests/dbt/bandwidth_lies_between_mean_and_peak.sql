{{ config(enabled='bandwidth' in var('steps'), tags=['starhouse_check']) }}

-- The tolerance allows for rounding error, which grows as s * t decreases.
select * from {{ ref('effective_bandwidth') }}
where greatest(mean_rate - alpha, alpha - peak_rate) > 1e-6 * (abs(mean_rate) + abs(peak_rate)) + 1e-7 / (s * t)
