{% if uses_auto_scaling() %}
    select * from {{ ref('int_subgroups__preprocessed_rows') }}
{% else %}
    {{ scale_points(ref('int_subgroups__rows'), ref('int_subgroups__feature_scales')) }}
{% endif %}
