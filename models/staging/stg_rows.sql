{%- set columns = adapter.get_raw_columns() | map(attribute='name') | list %}
{%- set has_source_id = var('has_stars') or 'source_id' in columns %}

-- depends_on: {{ source('raw', 'dataset') }}
with sources as (

    select
        {% for name in columns if name != 'source_id' %}
            {{ adapter.quote(name) }} as {{ adapter.quote(get_staged_name(name)) }}{{ ',' if has_source_id or not loop.last }}
        {% endfor %}
        {{ 'source_id' if has_source_id or not columns }}
    from {{ ref('stg_sources') }}

),

{% if not has_explicit_ids() %}
    -- Rows are numbered from 1 across the files, sorted by name. A malformed row also takes a number.
    row_counts as (

        select
            _file,
            {% set trailing_counts = adapter.get_trailing_malformed_counts() %}
            max(_row)
            {% if trailing_counts | sum %}
                + element_at(array({{ trailing_counts | join(', ') }}), row_number() over (order by _file))
            {% endif %} as row_count
        from {{ source('raw', 'dataset') }}
        group by _file

    ),

    file_offsets as ( -- noqa: ST03

        select
            _file,
            sum(row_count) over (order by _file) - row_count as row_offset
        from row_counts

    ),
{% endif %}

rows_with_ids as (

    {% if has_explicit_ids() %}
        select
            *,
            {{ 'source_id' if has_star_points() else read_id_column(get_id_column()) }} as point_id
        from sources
    {% else %}
        select /*+ broadcast(file_offsets) */
            sources.*,
            sources._row + file_offsets.row_offset as point_id
        from sources
        inner join file_offsets on sources._file = file_offsets._file
    {% endif %}

)

{% if var('evidence') %}
    -- The evidence identifies a row by its point_id or, as in the thesis, by its Tycho-2 id.
    {% set key_columns = ['point_id'] + (['tycho2_id'] if 'tycho2_id' in columns else []) %}
    select /*+ broadcast(by_point_id, by_tycho2_id) */
        rows_with_ids.*,
        coalesce(
            {% for key in key_columns %}by_{{ key }}.label, {% endfor %}{{ read_label_column(var('label_column')) }}
        ) as label
    from rows_with_ids
    {% for key in key_columns %}
        left join {{ ref('stg_evidence') }} as by_{{ key }}
            on {{ normalise_id('rows_with_ids.' ~ key) }} = by_{{ key }}.id
    {% endfor %}
{% else %}
    select
        *,
        {{ read_label_column(var('label_column')) }} as label
    from rows_with_ids
{% endif %}
