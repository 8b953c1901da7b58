select /*+ coalesce(1) */ * from {{ ref('quality_results') }}
order by success, suite, description
