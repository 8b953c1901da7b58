{{ build_fit_contingency_tables(ref('int_subgroups__fit_assignments')) }}
