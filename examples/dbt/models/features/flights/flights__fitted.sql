-- Written by sqlenc as flights__fitted.sql, from the spec 'flights'. -- noqa: disable=LT09,RF03,RF04,RF06,ST06
-- depends_on: {{ ref('flights_train') }}
select
    part, fitted_for_spec_55404d244b, feature, category, integer_category, row_count, label_count, label_sum, m,
    cast('55404d244b' as varchar) as fingerprint, cast('{{ run_started_at.isoformat() }}' as varchar) as fitted_at
from {{ ref('flights__fit_steps') }}
where part in ('stats', 'smoothing')
