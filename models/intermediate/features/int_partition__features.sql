{%- if var('has_stars') %}
    -- depends_on: {{ ref('int_quality__stars_gate') }}
{%- endif %}
{%- set requires_staged_rows = not uses_feature_sets() or var('id_column') or var('label_column') or var('evidence') %}
{%- do validate_feature_count() %}
{%- set input_columns = get_feature_columns('x') %}
{%- set treatment_overrides = get_treatment_overrides() if uses_auto_scaling() else {} %}

with scope_rows as (

    {% for scope in get_first_level_scopes() %}
        select
            {{ scope.scope_id }} as scope_id,
            {{ 'staged.point_id' if requires_staged_rows else 'stars.source_id' }} as point_id,
            {{ 'staged.label' if requires_staged_rows else 'cast(null as string)' }} as label,
            {% if has_star_points() %}stars.release,{% endif %}
            {% for name in scope.features %}
                {% if uses_auto_scaling() %}
                    {{ select_nullable_feature(name, treatment_overrides) }} as x{{ loop.index0 }},
                {% else %}
                    {{ 'stars.' ~ name if uses_feature_sets() else select_named_feature(name) }} as x{{ loop.index0 }},
                {% endif %}
            {% endfor %}
            case
                {% for cut, flag in get_star_cuts(scope).items() %}
                    when not stars.{{ flag }} then '{{ cut }}'
                {% else %}
                    when false then 'no cut on stars'
                {% endfor %}
            end as failed_cut
        {% if var('has_stars') %}
            from {{ ref('stars') }} as stars
            {% if requires_staged_rows %}
                inner join {{ ref('stg_rows') }} as staged on stars.source_id = staged.source_id
            {% endif %}
            where stars.is_possible
        {% else %}
            from {{ ref('stg_rows') }} as staged -- noqa: AL05
        {% endif %}
        {{ 'union all' if not loop.last }}
    {% endfor %}

),

rows_with_draws as (

    {# Sorting by one hash is faster than sorting by thousands of columns. #}
    {{ add_draws(
        'scope_rows',
        ('xxhash64(@)' if uses_auto_scaling() else '@') | replace('@', input_columns | join(', ')),
        'scope_id'
    ) }}

)

select
    scope_id,
    point_id,
    {{ list_passthrough_columns() }},
    {{ input_columns | join(', ') }},
    draw,
    coalesce(
        failed_cut,
        case
            {% if uses_auto_scaling() %}
                when not {{ has_any_value(input_columns) }} then 'missing feature'
            {% else %}
                when {% for x in input_columns %}not {{ is_finite(x) }}{{ ' or ' if not loop.last }}{% endfor %}
                    then 'missing feature'
            {% endif %}
        end
    ) as removed_by
from rows_with_draws
