{{ build_fit_contingency_tables(ref('int_partition__fit_assignments')) }}
