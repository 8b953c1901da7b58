-- The cluster's distance is much more precise than a single star's. Magnitudes are not corrected for extinction.
select
    clusters.name,
    members.designation,
    members.bp_rp_mag,
    members.g_mag - 5 * log10(clusters.distance_pc / 10) as absolute_g_mag,
    members.mass_msun,
    members.is_off_sequence
from {{ ref('star_cluster_members') }} as members
inner join {{ ref('star_clusters') }} as clusters on members.cluster_id = clusters.cluster_id
where members.probability >= 0.5 and members.bp_rp_mag is not null
order by clusters.cluster_id, absolute_g_mag
