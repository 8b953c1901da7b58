{#- For each quantity: its accepted column names, those of its error, and its valid range. #}
{%- set quantities = {
    'metallicity_dex': {
        'values': ['metallicity_dex', 'metallicity', 'feh', '[Fe/H]', '[FeH]', '[M/H]'],
        'errors': ['metallicity_error_dex', 'metallicity_error', 'e_feh', 'e_[Fe/H]', 'e_[FeH]', 'e_[M/H]'],
        'range': (-4, 1),
    },
    'extinction_v_mag': {
        'values': ['extinction_v_mag', 'av', 'a_v'],
        'errors': ['extinction_v_error_mag', 'e_av', 'e_a_v'],
        'range': (0, 12),
    },
    'distance_modulus_mag': {
        'values': ['distance_modulus_mag', 'distance_modulus'],
        'errors': ['distance_modulus_error_mag', 'distance_modulus_error'],
        'range': (1, 21),
    },
    'distance_pc': {'values': ['distance_pc'], 'errors': ['distance_error_pc'], 'range': (16, 158000)},
} %}
{#- This is the error of a value that has none, in dex or mag. #}
{%- set default_error = 0.1 %}
{%- set value_names = quantities.values() | map(attribute='values') | sum(start=[]) %}
{%- if execute and var('cluster_priors') and not find_catalogue_column('cluster_priors', value_names) %}
    {%- do exceptions.raise_compiler_error(
        'The cluster_priors ' ~ var('cluster_priors') ~ ' is not loaded, or has no known quantity; provide a column '
        ~ quantities | join(', or ') ~ '.'
    ) %}
{%- endif %}

with priors as (

    select distinct
        {% for name, quantity in quantities.items() %}
            {%- for alias, column_names, range in (
                (name, quantity['values'], quantity['range']),
                (name ~ '_error', quantity['errors'], (0, quantity['range'][1])),
            ) %}
                {%- set column = find_catalogue_column('cluster_priors', column_names) or 'null' %}
                case
                    when coalesce(trim(string({{ column }})), '') in ('', 'NaN') then null
                    when try_cast({{ column }} as double) between {{ range[0] }} and {{ range[1] }}
                        then try_cast({{ column }} as double)
                    else raise_error(concat(
                        'In cluster_priors, {{ alias }} of ', string({{ read_catalogue_name('cluster_priors') }}),
                        ' is ', string({{ column }}), '; provide a number from {{ range[0] }} to {{ range[1] }}.'
                    ))
                end as {{ alias }},
            {% endfor %}
        {% endfor %}
        {{ read_catalogue_name('cluster_priors') }} as prior_name
    from {{ source('priors', 'cluster_priors') }}

),

cluster_names as (

    select
        cluster_id,
        explode(array_distinct(concat(
            array({{ normalise_cluster_name('name') }}, {{ normalise_cluster_name('catalogue_name') }}),
            split({{ normalise_cluster_name("coalesce(other_names, '')") }}, '[,;]')
        ))) as normalised_name
    from {{ ref('int_search__named_clusters') }}

)

select
    priors.prior_name,
    if(
        count(cluster_names.cluster_id) over (partition by cluster_names.cluster_id) > 1,
        raise_error(concat(
            'In cluster_priors, more than one row matches the cluster ', priors.prior_name, '; keep one of them.'
        )),
        cluster_names.cluster_id
    ) as cluster_id,
    priors.metallicity_dex as known_metallicity_dex,
    nvl2(priors.metallicity_dex, coalesce(priors.metallicity_dex_error, {{ default_error }}d), null)
        as known_metallicity_error_dex,
    priors.extinction_v_mag as known_extinction_v_mag,
    nvl2(priors.extinction_v_mag, coalesce(priors.extinction_v_mag_error, {{ default_error }}d), null)
        as known_extinction_v_error_mag,
    coalesce(priors.distance_modulus_mag, 5 * log10(priors.distance_pc / 10)) as known_distance_modulus_mag,
    case
        when priors.distance_modulus_mag is not null
            then coalesce(priors.distance_modulus_mag_error, {{ default_error }}d)
        when priors.distance_pc is not null
            then coalesce(5 / ln(10) * priors.distance_pc_error / priors.distance_pc, {{ default_error }}d)
    end as known_distance_modulus_error_mag
from priors
left join cluster_names on {{ normalise_cluster_name('priors.prior_name') }} = cluster_names.normalised_name
