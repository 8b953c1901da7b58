{#-
Build each fit's contingency table against the known labels. Noise is counted, and rows below `membership_threshold` are
not.

Parameters:
    labels: A relation with one row per point, as `explode_assignments` reads it.

Returns:
    A query with fit_id, label, cluster_id and n_rows.
-#}
{% macro build_fit_contingency_tables(labels) -%}
with members_and_noise as (

    select * from ({{ explode_assignments(labels) }})
    where is_judged or cluster_id < 0

)

{{ build_contingency_table('members_and_noise', ['fit_id']) }}
{%- endmacro %}

{#-
Compute the external indices of each fit.

Parameters:
    fits: A relation with one row per fit.
    contingency: A relation with the result of `build_fit_contingency_tables`.
    matching: A relation with fit_id and n_matched.

Returns:
    A query with the columns of the mart `external_indices`.
-#}
{% macro compute_fit_external_indices(fits, contingency, matching) -%}
select *
from (select scope_id, fit_id, algorithm, k from {{ fits }})
inner join ({{ compute_external_indices(contingency, matching, ['fit_id']) }}) using (fit_id)
{%- endmacro %}
