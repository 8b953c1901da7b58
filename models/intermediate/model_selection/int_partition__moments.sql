{{ compute_group_moments(ref('int_partition__fit_assignments'), adapter.get_raw_row_count()) }}
