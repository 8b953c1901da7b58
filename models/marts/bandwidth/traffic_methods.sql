with contingency_counts as (

    select
        method,
        true_state as label,
        state as cluster_id,
        n_rows
    from {{ ref('traffic_state_confusion') }}

),

label_agreement as (

    {{ compute_external_indices('contingency_counts', ref('int_bandwidth__state_matching'), ['method']) }}

),

generator_errors as (

    select
        method,
        int(count_if(from_state = to_state)) as n_states,
        max(abs(relative_error)) as max_generator_error
    from {{ ref('traffic_generator') }}
    group by method

),

bandwidth_errors as (

    select
        method,
        mean_rate,
        peak_rate,
        max(abs(relative_error)) as max_bandwidth_error
    from {{ ref('effective_bandwidth') }}
    group by method, mean_rate, peak_rate

)

select
    generator_errors.method,
    generator_errors.n_states,
    bandwidth_errors.mean_rate,
    bandwidth_errors.peak_rate,
    label_agreement.classification_error,
    label_agreement.mutual_information_bits,
    label_agreement.normalised_mutual_information,
    generator_errors.max_generator_error,
    bandwidth_errors.max_bandwidth_error
from generator_errors
inner join bandwidth_errors on generator_errors.method = bandwidth_errors.method
left join label_agreement on generator_errors.method = label_agreement.method
