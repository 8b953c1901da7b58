{%- do ingest_input_model() %}
-- A star in overlapping cones is ingested once per file. The row with the fewest nulls is kept, independently of the
-- order of the files.
{%- set columns = adapter.get_raw_columns() | map(attribute='name') | list %}
{%- set comparable_columns = get_gaia_columns().values() | map(attribute='raw') | list + ['tentative_parallax_bias'] %}
{%- set measurements = comparable_columns | select('in', columns) | list %}

{% if var('has_stars') %}

    with stars_with_ids as (

        {{ select_stars_with_ids() }}

    ),

    numbered_stars as (

        {% set most_complete_first %}
            {% for name in measurements %}int(`{{ name }}` is null) + {% endfor %}0,
            {% for name in measurements %}`{{ name }}`, {% endfor %}_file, _row
        {% endset %}
        {{ number_duplicates('stars_with_ids', 'source_id', most_complete_first) }}

    )

    select
        {% if var('release') %}
            * except (_duplicate_number, _release),
            {{ resolve_release('_release') }} as _release
        {% else %}
            * except (_duplicate_number)
        {% endif %}
    from numbered_stars
    where _duplicate_number = 1

{% else %}

    {{ select_raw_rows() }}

{% endif %}
