select
    cluster_id,
    inline(arrays_zip(
        source_ids, star_masses_msun, are_off_sequence, binary_probabilities, stellar_classes, absolute_g_mags,
        intrinsic_bp_rp_mags
    )) as (
        source_id, mass_msun, is_off_sequence, binary_probability, stellar_class, absolute_g_mag, intrinsic_bp_rp_mag
    )
from {{ ref('int_populations__fits') }}
