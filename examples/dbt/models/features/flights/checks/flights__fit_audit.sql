-- Written by sqlenc as flights__fit_audit.sql, from the spec 'flights'.
-- Do not edit it: the next export replaces it.

-- What is wrong with the tables that were built. Only its tests read it.

{{ config(
    materialized='ephemeral',
    tags=['sqlenc_fit', 'flights_fit']
) }}

with scan_rows as (
    select abs(checks.rows_to_encode - written.row_count) as rows_gained_or_lost
    from (select count(*) as row_count from {{ ref('flights_train') }} as encoded) as written
    cross join {{ ref('flights__fit_checks') }} as checks
),

scan_stats as (
    select count(*) as stats_repeats_keys
    from (
        select 1 as one
        from {{ ref('flights__stats') }} as keyed
        group by keyed.feature, keyed.category, keyed.integer_category
        having count(*) > 1
    ) as repeated
),

scan_smoothing as (
    select count(*) as smoothing_repeats_keys
    from (
        select 1 as one
        from {{ ref('flights__smoothing') }} as keyed
        group by keyed.feature
        having count(*) > 1
    ) as repeated
)

select
    scan_rows.*,
    scan_stats.*,
    scan_smoothing.*
from scan_rows
cross join scan_stats
cross join scan_smoothing
