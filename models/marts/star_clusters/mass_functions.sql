{#- The number of bins in each factor of ten in mass. #}
{%- set bins_per_dex = 10 %}

with member_masses as (

    select
        cluster_id,
        name,
        mass_msun,
        int(floor({{ bins_per_dex }} * log10(mass_msun))) as bin_index
    from {{ ref('star_cluster_members') }}
    where {{ is_member() }} and mass_msun is not null

),

-- A cluster has few members, so collecting them in an array gives the empty bins without another join.
bins as (

    select
        cluster_id,
        name,
        collect_list(bin_index) as member_bins,
        explode(sequence(min(bin_index), max(bin_index))) as bin_index
    from member_masses
    group by cluster_id, name

),

bin_counts as (

    select
        cluster_id,
        name,
        bin_index,
        pow(10, bin_index / {{ bins_per_dex }}) as min_mass_msun,
        pow(10, (bin_index + 1) / {{ bins_per_dex }}) as max_mass_msun,
        size(filter(member_bins, member_bin -> member_bin = bin_index)) as n_members
    from bins

)

select /*+ broadcast(fits) */
    bin_counts.*,
    double({{ bins_per_dex }} * bin_counts.n_members) as members_per_dex,
    {{ bins_per_dex }} * sqrt(greatest(bin_counts.n_members, 1)) as members_error_per_dex,
    bin_counts.min_mass_msun >= fits.completeness_mass_msun as is_complete
from bin_counts
inner join {{ ref('int_populations__fits') }} as fits on bin_counts.cluster_id = fits.cluster_id
