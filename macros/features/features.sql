{#- Return the thesis's two feature sets, as a dictionary from each name to its columns of `stars`. -#}
{% macro get_gaia_feature_sets() %}
    {{ return({
        'astrometric': ['ra_deg', 'dec_deg', 'pmra_mas_yr', 'pmdec_mas_yr', 'parallax_mas'],
        'cartesian': ['x_pc', 'y_pc', 'z_pc', 'v_ra_km_s', 'v_dec_km_s'],
    }) }}
{% endmacro %}

{#- Return whether `scaling` is `auto`, under which starhouse_udfs.preprocessing encodes and scales the columns. -#}
{% macro uses_auto_scaling() %}
    {{ return(var('scaling') == ['auto']) }}
{% endmacro %}

{#- Return whether the features are Gaia feature sets: the dataset has stars and `features` is not set. -#}
{% macro uses_feature_sets() %}
    {{ return(var('has_stars') and not var('features')) }}
{% endmacro %}

{#-
Return the first-level scopes, one for each combination of feature set and scaling.

Returns:
    A list of dictionaries with scope_id (from 1), feature_set, scaling and features, which holds the names of the input
    columns x0, x1 ...
-#}
{% macro get_first_level_scopes() %}
    {% set scopes = [] %}
    {% for feature_set in (var('feature_sets') if uses_feature_sets() else ['named' if var('features') else 'chosen']) %}
        {% for scaling in var('scaling') %}
            {% do scopes.append({
                'scope_id': scopes | length + 1,
                'feature_set': feature_set,
                'scaling': scaling,
                'features': var('features') or get_gaia_feature_sets().get(feature_set) or get_candidate_columns(),
            }) %}
        {% endfor %}
    {% endfor %}
    {{ return(scopes) }}
{% endmacro %}

{#-
Return the names of the dataset's columns that are candidate features when `features` is not set.

Under `auto` scaling these are all columns, from which the preprocessing selects. Under an explicit scaling they are the
numeric columns other than the id and the label, and compilation fails if there is none.
-#}
{% macro get_candidate_columns() %}
    {% set columns = adapter.get_raw_columns() | rejectattr('name', 'in', get_metadata_columns()) | list %}
    {% if columns and not uses_auto_scaling() %}
        {% set columns = columns | rejectattr('type', 'in', get_non_numeric_types())
            | rejectattr('name', 'in', get_column_roles()) | list %}
        {% if not columns %}
            {% do exceptions.raise_compiler_error(
                'The dataset has no numeric column for scaling=' ~ var('scaling') | join(',') ~ '; unset scaling.'
            ) %}
        {% endif %}
    {% endif %}
    {{ return(columns | map(attribute='original') | list) }}
{% endmacro %}

{#-
Return a dictionary from the stored names of the id and label columns to their roles, 'id' and 'label'. The
preprocessing never uses these columns as features.
-#}
{% macro get_column_roles() %}
    {% set roles = {} %}
    {% for role, name in [('id', get_id_column()), ('label', var('label_column'))] if name %}
        {% do roles.update({(find_raw_column(name) or {}).get('name'): role}) %}
    {% endfor %}
    {{ return(roles) }}
{% endmacro %}

{#-
Merge the setting `treatments` with the roles of the id and label columns.

Compilation fails if `treatments` names a column that does not exist.

Returns:
    A dictionary from a column's name, as the first scope spells it, to its treatment or role.
-#}
{% macro get_treatment_overrides() %}
    {% set by_stored_name, overrides = {}, {} %}
    {% for name, treatment in (var('treatments') or {}).items() %}
        {% do select_named_feature(name | string, numeric=false) %}
        {% do by_stored_name.update({(find_raw_column(name) or {}).get('name', name): treatment}) %}
    {% endfor %}
    {% do by_stored_name.update(get_column_roles()) %}
    {% for name in get_first_level_scopes()[0].features %}
        {% set stored_name = (find_raw_column(name) or {}).get('name', name) %}
        {% if stored_name in by_stored_name %}{% do overrides.update({name: by_stored_name[stored_name]}) %}{% endif %}
    {% endfor %}
    {{ return(overrides) }}
{% endmacro %}

{#- Return whether the preprocessing reads the column `name` as strings, as it does dates and timestamps. -#}
{% macro is_text_column(name) %}
    {{ return((find_raw_column(name) or {}).get('type') in get_non_numeric_types()) }}
{% endmacro %}

{#- Return the numeric input columns that may be features, as a dictionary from x0, x1 ... to the original name. -#}
{% macro get_numeric_feature_columns() %}
    {% set numeric_columns, overrides = {}, get_treatment_overrides() if uses_auto_scaling() else {} %}
    {% for name in get_first_level_scopes()[0].features %}
        {% if not is_text_column(name) and overrides.get(name) not in ('id', 'label', 'drop') %}
            {% do numeric_columns.update({'x' ~ loop.index0: name}) %}
        {% endif %}
    {% endfor %}
    {{ return(numeric_columns) }}
{% endmacro %}

{#-
Return the number of scaled features. Under `auto` scaling it is known only after the preprocessing is fitted, so the
adapter reads it at run time.
-#}
{% macro get_feature_count() %}
    {{ return(adapter.get_feature_count() if uses_auto_scaling() else get_first_level_scopes()[0].features | length) }}
{% endmacro %}

{#-
Return the list of the feature columns' names.

Parameters:
    prefix: 'f' for the scaled features f0, f1 ..., or 'x' for the input columns x0, x1 ... in their original units.
-#}
{% macro get_feature_columns(prefix='f') %}
    {% set names = [] %}
    {% for index in range(get_feature_count() if prefix == 'f' else get_first_level_scopes()[0].features | length) %}
        {% do names.append(prefix ~ index) %}
    {% endfor %}
    {{ return(names) }}
{% endmacro %}

{#-
Fail compilation if the number of input columns exceeds MAX_INPUT_COLUMNS under `auto` scaling, or MAX_FITTED_FEATURES
under an explicit scaling.
-#}
{% macro validate_feature_count() %}
    {% set column_count = get_first_level_scopes()[0].features | length %}
    {% set max_column_count = adapter.get_threshold(
        'MAX_INPUT_COLUMNS' if uses_auto_scaling() else 'MAX_FITTED_FEATURES'
    ) | int %}
    {% if column_count - (get_column_roles() | length if uses_auto_scaling() else 0) > max_column_count %}
        {% do exceptions.raise_compiler_error(
            column_count ~ ' columns are too many to partition; list at most ' ~ max_column_count ~ ' in features'
            ~ ('.' if uses_auto_scaling() else ', or unset scaling to project them on principal components.')
        ) %}
    {% endif %}
{% endmacro %}

{#- Return the select list of the columns that a point retains besides its keys, its draw and its features. -#}
{% macro list_passthrough_columns() -%}
    label{{ ', release' if has_star_points() }}
{%- endmacro %}

{#-
Return the SQL expression for a feature in a join of `stg_rows as staged` with `stars`.

A column of the dataset takes precedence over a column of `stars` with the same name.

Parameters:
    name: The feature's name, as the user wrote it.
    numeric: Whether compilation fails if the dataset's column is not numeric.
-#}
{% macro select_named_feature(name, numeric=true) %}
    {% if var('has_stars') and find_raw_column(name) is none %}
        {% if name in get_gaia_columns() | list + get_gaia_feature_sets().cartesian + ['l_deg', 'b_deg', 'distance_pc'] %}
            {{ return('stars.' ~ name) }}
        {% endif %}
    {% endif %}
    {% set column = raw_column(name, numeric) %}
    {% set type = 'string' if is_text_column(name) else 'double' %}
    {{ return('cast(' ~ ('staged.' ~ column if column != 'null' else column) ~ ' as ' ~ type ~ ')') }}
{% endmacro %}

{#-
Return the SQL expression of `select_named_feature` for the column `name`, with blank strings and non-finite numbers
replaced by null, which the preprocessing reads as a missing value. It is null if `overrides`, the result of
`get_treatment_overrides`, excludes the column.
-#}
{% macro select_nullable_feature(name, overrides) %}
    {% if overrides.get(name) in ('id', 'label', 'drop') %}{{ return('cast(null as string)') }}{% endif %}
    {% set value = select_named_feature(name, numeric=false) %}
    {% if is_text_column(name) %}{{ return("nullif(trim(" ~ value ~ "), '')") }}{% endif %}
    {{ return("if(" ~ is_finite(value) ~ ", " ~ value ~ ", null)") }}
{% endmacro %}

{#- Return the SQL condition that one of `columns` is not null, so that the preprocessing can impute the others. -#}
{% macro has_any_value(columns) -%}
    array_contains(array({{ columns | join(' is not null, ') }} is not null), true)
{%- endmacro %}

{#- Return the offset that is added to a group's cluster_id to give the id of its second-level scope. -#}
{% macro get_second_level_offset() %}
    {{ return(1000) }}
{% endmacro %}
