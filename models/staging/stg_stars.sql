with sources as (

    select * from {{ ref('stg_sources') }}

)

select
    source_id,
    {{ format_designation('source_id', '_release') }} as designation,
    _release as release,
    coalesce(
        {{ read_measurement('ref_epoch') }},
        case _release
            {% for release, epoch in get_gaia_epochs().items() %}
                when '{{ release }}' then {{ epoch }}
            {% endfor %}
        end
    ) as epoch_year,
    -- Some tools write right ascension from -180 to 180.
    {{ read_measurement('ra') }} + if({{ read_measurement('ra') }} between -180 and -1e-300, 360, 0) as ra_deg,
    {% for name, column in get_gaia_columns().items() if name != 'ra_deg' %}
        {% if name == 'g_mag' %}
            coalesce(
                {{ read_magnitude('g') }},
                {{ read_magnitude('bp') }} - {{ read_measurement('bp_g') }},
                {{ read_magnitude('rp') }} + {{ read_measurement('g_rp') }}
            ) as g_mag,
        {% elif name == 'bp_rp_mag' %}
            coalesce(
                {{ read_measurement('bp_rp') }},
                {{ read_magnitude('bp') }} - {{ read_magnitude('rp') }},
                {{ read_measurement('bp_g') }} + {{ read_measurement('g_rp') }}
            ) as bp_rp_mag,
        {% else %}
            {{ read_measurement(column.raw) }} as {{ name }},
        {% endif %}
    {% endfor %}
    {% for name, raw_name in get_solution_columns().items() %}
        {{ read_measurement(raw_name) }} as {{ name }},
    {% endfor %}
    {{ normalise_id('tycho2_id' if has_raw_column('tycho2_id') else 'null') }} as tycho2_id
from sources
