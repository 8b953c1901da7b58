{% if is_trace_simulated() %}

    select * from {{ ref('int_bandwidth__simulated_chain') }}

{% else %}

    {# A label column with more distinct values is not a state column, and the generator has n_states^2 entries. #}
    {% set max_states = 200 %}

    -- The true states are the same for every method, so the first is used. The chain is estimated only if every row has
    -- a true state.
    with sums_with_state_counts as (

        select
            *,
            count_if(true_state is null) over () as n_unknown,
            max(state_index) over () as n_states
        from (
            select
                *,
                dense_rank() over (order by true_state) as state_index
            from {{ ref('int_bandwidth__transition_sums') }}
            where method = '{{ var("state_methods")[0] }}'
        )

    ),

    validated_sums as (

        select * from sums_with_state_counts
        where
            n_unknown = 0
            and (
                n_states <= {{ max_states }}
                or raise_error(
                    'The labels name over {{ max_states }} states; set label_column to the column of true states.'
                )
            )

    )

    select * except (method, n_jumps)
    from ({{ estimate_markov_chain('validated_sums', 'true_state', 'next_true_state') }})

{% endif %}
