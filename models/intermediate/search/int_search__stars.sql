{#-
    A small dataset is searched concurrently with its quality gate, since a failed gate then wastes little work.
    int_search__named_clusters always depends on the gate.
#}
{%- if not var('starhouse_small_dataset') or var('search_trials') %}{% do ref('int_quality__stars_gate') %}{% endif %}
select * from {{ ref('stars') }}
where
    is_possible
    {% for failure_condition in get_search_cuts().values() %}
        and not ({{ failure_condition }})
    {% endfor %}
