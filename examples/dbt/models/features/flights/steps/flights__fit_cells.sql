-- Written by sqlenc as flights__fit_cells.sql, from the spec 'flights'.
-- Do not edit it: the next export replaces it.

-- Counts and sums for each category and fold.

{{ config(
    materialized='table',
    tags=['sqlenc_fit', 'flights_fit']
) }}

select
    'carrier' as feature, carrier__key as category, cast(null as bigint) as integer_category, row__fold as fold,
    cast(count(*) as double) as row_count,
    cast(count(row__label) as double) as label_count,
    coalesce(sum(row__label), 0) as label_sum
from {{ ref('flights__fit_source_rows') }} as source
group by carrier__key, row__fold
union all
select
    'dest' as feature, dest__key as category, cast(null as bigint) as integer_category, row__fold as fold,
    cast(count(*) as double) as row_count,
    cast(count(row__label) as double) as label_count,
    coalesce(sum(row__label), 0) as label_sum
from {{ ref('flights__fit_source_rows') }} as source
group by dest__key, row__fold
union all
select
    'tailnum' as feature, tailnum__key as category, cast(null as bigint) as integer_category, row__fold as fold,
    cast(count(*) as double) as row_count,
    cast(count(row__label) as double) as label_count,
    coalesce(sum(row__label), 0) as label_sum
from {{ ref('flights__fit_source_rows') }} as source
group by tailnum__key, row__fold
union all
select
    'carrier x flight' as feature, carrier__key as category, flight__key as integer_category, row__fold as fold,
    cast(count(*) as double) as row_count,
    cast(count(row__label) as double) as label_count,
    coalesce(sum(row__label), 0) as label_sum
from {{ ref('flights__fit_source_rows') }} as source
group by carrier__key, flight__key, row__fold
union all
select
    'origin' as feature, origin__key as category, cast(null as bigint) as integer_category, row__fold as fold,
    cast(count(*) as double) as row_count,
    cast(count(row__label) as double) as label_count,
    coalesce(sum(row__label), 0) as label_sum
from {{ ref('flights__fit_source_rows') }} as source
group by origin__key, row__fold
union all
select
    '(all rows)' as feature, cast(null as varchar) collate "binary" as category, cast(null as bigint) as integer_category, row__fold as fold,
    cast(count(*) as double) as row_count,
    cast(count(row__label) as double) as label_count,
    coalesce(sum(row__label), 0) as label_sum
from {{ ref('flights__fit_source_rows') }} as source
group by row__fold
