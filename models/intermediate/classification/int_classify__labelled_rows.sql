{%- if var('has_stars') %}
    -- depends_on: {{ ref('int_quality__stars_gate') }}
{%- endif %}
{%- if execute %}{% do check_label_settings() %}{% endif %}
{%- set uses_search_labels = 'search' in var('steps') and not (var('label_column') or var('evidence')) %}
{%- set default_label = var('unlisted_label') or ('field' if uses_search_labels) %}

with {% if uses_search_labels %} members as (

    select
        source_id,
        max(probability) as probability,
        max_by(cluster_id, struct(probability, cluster_id)) as cluster_id
    from {{ ref('int_search__named_members') }}
    group by source_id

),{% endif %}

rows_with_labels as (

    select
        staged.point_id,
        {{ 'stars.designation' if var('has_stars') else 'cast(null as string)' }} as designation,
        {% for feature in list_classifier_features() %}
            {{ feature }} as x{{ loop.index0 }},
        {% endfor %}
        case
            {% if var('label_g_limit') is not none %}
                when stars.g_mag is null or stars.g_mag >= {{ var('label_g_limit') }} then null
            {% endif %}
            {% if uses_search_labels %}
                when members.probability >= {{ adapter.get_threshold('MEMBER_PROBABILITY') }}
                    then cast(members.cluster_id as string)
                -- A star below the membership threshold is an example of neither the cluster nor the field.
                when members.probability is not null then null
            {% endif %}
            when staged.label is not null then staged.label
            else {{ adapter.sql_string(default_label) if default_label else 'null' }}
        end as label
    from {{ ref('stg_rows') }} as staged
    {% if var('has_stars') %}
        inner join {{ ref('stars') }} as stars on staged.source_id = stars.source_id and stars.is_possible
    {% endif %}
    {% if uses_search_labels %}
        left join members on staged.source_id = members.source_id
    {% endif %}

)

select * from rows_with_labels
