{{ compute_group_moments(ref('int_subgroups__fit_assignments')) }}
