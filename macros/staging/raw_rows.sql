{#
    Select the dataset's rows that satisfy the setting `where` or, if `matches_where` is false, the other rows. As in
    SQL, a null condition is not satisfied.

    The condition may use a column's original name from the file. It is rendered on separate lines, so that it may end
    in a comment.
#}
{% macro select_raw_rows(matches_where=true) -%}
    {%- set dataset = source('raw', 'dataset') -%}
    {%- if not var('where') -%}
        select * from {{ dataset }}
    {%- else -%}
        {%- set columns = adapter.get_raw_columns() -%}
        {%- set used_names = columns | map(attribute='name') | map('lower') | list -%}
        select {% for column in columns %}{{ adapter.quote(column.name) }}{{ ', ' if not loop.last }}{% endfor %}
        from (
            select *
                {%- for column in columns if column.original and column.original | lower not in used_names -%}
                    {%- do used_names.append(column.original | lower) -%}
                    , {{ adapter.quote(column.name) }} as {{ adapter.quote(column.original) }}
                {%- endfor %}
            from {{ dataset }}
        )
        where (
            {{ var('where') }}
        ) is {{ 'not' if not matches_where }} true
    {%- endif -%}
{%- endmacro %}

{#
    Select the rows of `select_raw_rows` for a Gaia catalogue, each with a non-null `source_id`. The result may contain
    duplicates of a star.
#}
{% macro select_stars_with_ids() -%}
    {%- set has_ids = has_raw_column('source_id') -%}
    {%- set astrometry = [read_measurement('ra'), read_measurement('dec'), read_measurement('parallax')]
        | join(', ') -%}
    select
        {% if has_ids %}* except (source_id){% else %}*{% endif %},
        coalesce(
            {% if has_ids %}source_id,{% endif %}
            {% if adapter.has_partial_column('source_id') %}
                -- A star with no id takes the id of a row with the same astrometry in another file.
                min(source_id) over (partition by {{ astrometry }}),
            {% endif %}
            -- Otherwise the id is a hash of the astrometry. It is negative, so it cannot collide with a Gaia id.
            -1 - shiftrightunsigned(xxhash64({{ astrometry }}), 1)
        ) as source_id
    from ({{ select_raw_rows() }})
{%- endmacro %}
