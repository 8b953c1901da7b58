{%- set cut_label = 'class of under ' ~ (get_min_training_rows() + 1) ~ ' rows' %}

select
    inline(array(
        named_struct('cut_order', 1, 'cut', 'missing feature', 'rows_removed', count_if(split = 'missing feature')),
        named_struct('cut_order', 2, 'cut', '{{ cut_label }}', 'rows_removed', count_if(split = 'class too small')),
        named_struct('cut_order', 3, 'cut', 'beyond classify_max_rows', 'rows_removed', count_if(split = 'spare'))
    ))
from {{ ref('int_classify__rows') }}
