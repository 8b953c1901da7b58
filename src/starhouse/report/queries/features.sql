select /*+ coalesce(1) */ * from {{ ref('scope_features') }}
where scope_id = 1
order by feature_index
