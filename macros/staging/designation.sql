{#
    Return a SQL expression that formats `source_id` and `release` as a string such as 'Gaia DR3 123'. BI tools and
    spreadsheets round 64-bit integers, but not strings.
#}
{% macro format_designation(source_id, release) -%}
    case
        when {{ source_id }} < 0 or {{ release }} is null then cast({{ source_id }} as string)
        when {{ release }} = 'SIM' then concat('Simulated ', {{ source_id }})
        else concat('Gaia ', {{ release }}, ' ', {{ source_id }})
    end
{%- endmacro %}

{#
    Return whether point_id is a star's source_id. Points then carry the star's `release`, so that their designation
    requires no join.
#}
{% macro has_star_points() %}
    {{ return(var('has_stars') and not var('id_column')) }}
{% endmacro %}

{#
    Return a SQL expression for the setting `release` that raises an error if it contradicts `detected_release`, the SQL
    expression for the release found in the files. A wrong release would give wrong designations.

    EDR3 and DR3 have the same ids and astrometry, so they are interchangeable. If no column states the release, the
    loader only infers DR3 or DR4, so the setting may select either.
#}
{% macro resolve_release(detected_release) -%}
    {%- set configured_release = var('release') | upper -%}
    {%- set expected_release = configured_release | replace('E', '') -%}
    {%- set is_inferred = not (
        has_raw_column('designation') or has_raw_column('ref_epoch') or has_raw_column('solution_id')
    ) -%}
    if(
        coalesce(replace({{ detected_release }}, 'E', '') = '{{ expected_release }}', true)
        {%- if is_inferred and expected_release == 'DR4' %} or {{ detected_release }} = 'DR3'
        {%- elif is_inferred and expected_release == 'DR3' %}
            or ({{ detected_release }} = 'DR4' and {{ read_measurement('tentative_parallax_bias') }} is null)
        {%- endif %},
        '{{ configured_release }}',
        raise_error(concat(
            'The setting release is {{ configured_release }}, but the files say ', {{ detected_release }},
            '; remove the setting.'
        ))
    )
{%- endmacro %}
