{% if var('isochrones') -%}
    -- A change in the isochrone file's digest rebuilds the fits: {{ adapter.compute_file_digest(var('isochrones')) }}
{% endif -%}
select /*+ broadcast(clusters) */
    members.cluster_id,
    members.source_id,
    {{ is_member() }} as is_counted,
    members.g_mag,
    members.bp_rp_mag,
    members.ra_deg as star_ra_deg,
    members.dec_deg as star_dec_deg,
    -- User-supplied isochrones are assumed to be in the passbands of the data.
    {{ 'false' if var('isochrones') else "members.likely_release <=> 'DR2'" }} as has_dr2_passbands,
    {{ compute_separation_deg('members.ra_deg', 'members.dec_deg', 'clusters.ra_deg', 'clusters.dec_deg') }}
        as offset_deg,
    {% if var('cluster_priors') %}
        priors.* except (cluster_id, prior_name),
    {% endif %}
    clusters.parallax_mas - clusters.parallax_zero_point_mas as parallax_mas,
    clusters.parallax_error_mas,
    clusters.ra_deg,
    clusters.dec_deg,
    clusters.pmra_mas_yr,
    clusters.pmdec_mas_yr,
    clusters.l_deg,
    clusters.b_deg
from {{ ref('int_search__members') }} as members
inner join {{ ref('int_search__named_clusters') }} as clusters on members.cluster_id = clusters.cluster_id
{% if var('cluster_priors') %}
    left join {{ ref('int_populations__priors') }} as priors on members.cluster_id = priors.cluster_id
{% endif %}
