{#
    Return a SQL expression for the mean magnitude in `band` (g, bp or rp). Where the dataset has none, it is derived
    from a positive mean flux in electrons per second, with the Vega zero point of the row's `_release`.

    The zero points reproduce the Gaia Archive's magnitudes. DR1 has only G. DR3's apply to every other release.
#}
{% macro read_magnitude(band) -%}
    {%- set zero_points = {
        'g': {'DR1': 25.524770, 'DR2': 25.688366, 'DR3': 25.687367},
        'bp': {'DR2': 25.351388, 'DR3': 25.338542},
        'rp': {'DR2': 24.761920, 'DR3': 24.747895},
    }[band] -%}
    {%- set magnitude = read_measurement('phot_' ~ band ~ '_mean_mag') -%}
    {%- if has_raw_column('phot_' ~ band ~ '_mean_flux') -%}
        coalesce(
            {{ magnitude }},
            case _release
                {% for release, zero_point in zero_points.items() %}when '{{ release }}' then {{ zero_point }} {% endfor %}
                else {{ zero_points['DR3'] }}
            end - 2.5 * log10({{ read_measurement('phot_' ~ band ~ '_mean_flux') }})
        )
    {%- else -%}
        {{ magnitude }}
    {%- endif -%}
{%- endmacro %}
