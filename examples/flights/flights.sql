-- The sqlenc model flights, in duckdb SQL. It replaces the tables that it makes.
-- Frozen into this script: the 3 categories of origin (one_hot).
begin transaction;

-- Stop at rows that cannot be encoded.
select error(case
    when count(*) = 0 then 'there are no rows'
    when count(case when source."id" is null then 1 end) > 0 then 'id is NULL'
    when count(case when not (cast(source."late" as bigint) in (0, 1)) then 1 end) > 0 then 'late has a class that the model lacks'
    when count(cast(source."id" as bigint)) - count(distinct cast(source."id" as bigint)) > 0 then 'id has duplicates'
end) as stopped
from "flights" as source;

-- The source, with exact keys and plain numbers.
create temporary table "flights__source_rows" as
with typed as (
    select
        cast(source."carrier" as varchar) collate "binary" as carrier__key,
        -- The first half of a hash: any 64-bit integer, spread over [0, 2^31 - 1).
        (((cast(source."id" as bigint)) % 2147483647 + 2147483647) * 506952113
            + ((cast(source."id" as bigint)) % 2147483629 + 2147483629) % 2147483629 * 374761393) % 2147483647 as id__spread,
        cast(source."late" as double) as row__label,
        cast(source."dest" as varchar) collate "binary" as dest__key,
        cast(source."tailnum" as varchar) collate "binary" as tailnum__key,
        cast(source."flight" as bigint) as flight__key,
        cast(source."origin" as varchar) collate "binary" as origin__key,
        source."id",
        source."date",
        source."hour",
        source."distance",
        source."late"
    from "flights" as source
)

select
    source.*,
    -- The fold, from a hash of the id that is the same on every engine.
    ((((id__spread * (id__spread + 361343993) + 1222041585) % 2147483647)
        * ((id__spread * (id__spread + 361343993) + 1222041585) % 2147483647) + 1689878291) % 2147483647) % 5 as row__fold,
    case origin__key
        when 'EWR' then 0
        when 'JFK' then 1
        when 'LGA' then 2
        else -1
    end as origin__code
from typed as source;

-- Counts and sums for each category and fold.
create temporary table "flights__cells" as
select
    'carrier' as feature, carrier__key as category, cast(null as bigint) as integer_category, row__fold as fold,
    cast(count(*) as double) as row_count,
    cast(count(row__label) as double) as label_count,
    coalesce(sum(row__label), 0) as label_sum
from "flights__source_rows"
group by carrier__key, row__fold
union all
select
    'dest' as feature, dest__key as category, cast(null as bigint) as integer_category, row__fold as fold,
    cast(count(*) as double) as row_count,
    cast(count(row__label) as double) as label_count,
    coalesce(sum(row__label), 0) as label_sum
from "flights__source_rows"
group by dest__key, row__fold
union all
select
    'tailnum' as feature, tailnum__key as category, cast(null as bigint) as integer_category, row__fold as fold,
    cast(count(*) as double) as row_count,
    cast(count(row__label) as double) as label_count,
    coalesce(sum(row__label), 0) as label_sum
from "flights__source_rows"
group by tailnum__key, row__fold
union all
select
    'carrier x flight' as feature, carrier__key as category, flight__key as integer_category, row__fold as fold,
    cast(count(*) as double) as row_count,
    cast(count(row__label) as double) as label_count,
    coalesce(sum(row__label), 0) as label_sum
from "flights__source_rows"
group by carrier__key, flight__key, row__fold
union all
select
    'origin' as feature, origin__key as category, cast(null as bigint) as integer_category, row__fold as fold,
    cast(count(*) as double) as row_count,
    cast(count(row__label) as double) as label_count,
    coalesce(sum(row__label), 0) as label_sum
from "flights__source_rows"
group by origin__key, row__fold
union all
select
    '(all rows)' as feature, cast(null as varchar) collate "binary" as category, cast(null as bigint) as integer_category, row__fold as fold,
    cast(count(*) as double) as row_count,
    cast(count(row__label) as double) as label_count,
    coalesce(sum(row__label), 0) as label_sum
from "flights__source_rows"
group by row__fold;

-- Counts and sums for each category.
drop table if exists "flights__stats";
create table "flights__stats" as
select
    parts.feature, parts.category, parts.integer_category,
    sum(parts.row_count) as row_count,
    sum(parts.label_count) as label_count,
    sum(parts.label_sum) as label_sum
from "flights__cells" as parts
group by parts.feature, parts.category, parts.integer_category;

-- What a training row sees: the other folds.
create temporary table "flights__visible" as
select
    cells.feature, cells.category, cells.integer_category, cells.fold,
    stats.label_count as after_label_count,
    stats.label_sum as after_label_sum,
    stats.label_count - cells.label_count as label_count,
    stats.label_sum - cells.label_sum as label_sum
from "flights__cells" as cells
left join "flights__stats" as stats
    on cells.feature = stats.feature
    and cells.category is not distinct from stats.category
    and cells.integer_category is not distinct from stats.integer_category
where cells.feature in ('carrier', '(all rows)', 'dest', 'tailnum', 'carrier x flight');

-- m: the variance within categories over that between them; NULL if they differ only by chance.
create temporary table "flights__smoothing_by_fold" as
with states as (
    -- Each category of all rows; then of each fold's, with and without them.
    select
        stats.feature, cast(null as bigint) as fold, 1 as direction,
        stats.label_count, stats.label_sum
    from "flights__stats" as stats
    where stats.feature in ('carrier', 'dest', 'tailnum', 'carrier x flight')
    union all
    select
        stats.feature, stats.fold, 1 as direction,
        stats.after_label_count as label_count, stats.after_label_sum as label_sum
    from "flights__visible" as stats
    where stats.feature in ('carrier', 'dest', 'tailnum', 'carrier x flight')
    union all
    select
        stats.feature, stats.fold, -1 as direction,
        stats.label_count, stats.label_sum
    from "flights__visible" as stats
    where stats.feature in ('carrier', 'dest', 'tailnum', 'carrier x flight')
),

changes as (
    -- The sums across all categories, and what each fold adds to them.
    select
        stats.feature, stats.fold,
        sum(stats.direction * case when stats.label_count > 0 then 1 else 0 end) as categories,
        sum(stats.direction * stats.label_count) as weight,
        sum(stats.direction * stats.label_count * stats.label_count) as weight_squares,
        sum(stats.direction * stats.label_sum) as total,
        sum(stats.direction * stats.label_sum) as squares,
        sum(stats.direction * coalesce(stats.label_sum * stats.label_sum / nullif(stats.label_count, 0), 0)) as explained
    from states as stats
    group by stats.feature, stats.fold
),

summed as (
    -- The sums without each fold.
    select
        changes.feature, changes.fold,
        overall.categories - case when changes.fold is null then 0 else changes.categories end as categories,
        overall.weight - case when changes.fold is null then 0 else changes.weight end as weight,
        overall.weight_squares - case when changes.fold is null then 0 else changes.weight_squares end as weight_squares,
        overall.total - case when changes.fold is null then 0 else changes.total end as total,
        overall.squares - case when changes.fold is null then 0 else changes.squares end as squares,
        overall.explained - case when changes.fold is null then 0 else changes.explained end as explained
    from changes
    left join changes as overall on changes.feature = overall.feature and overall.fold is null
),

spread as (
    -- The sums of squares between and within categories.
    select
        feature, fold,
        categories as k,
        weight as n,
        (weight - weight_squares / nullif(weight, 0)) as effective_n,
        (explained - total * total / nullif(weight, 0)) as ssb,
        greatest(squares - explained, 0) as ssw
    from summed
),

variances as (
    -- The variance within a category; NULL when there is one category, or one row in each.
    select
        spread.*,
        case when k > 1 and n > k + 1e-6
            then (ssw + 10 * (ssw + ssb) / (n - 1)) / (n - k + 10)
        end as w
    from spread
)

select
    feature, fold,
    case when ssb > (k - 1) * w
        then w * effective_n / (ssb - (k - 1) * w)
    end as m
from variances;

-- The same from all rows, which is what new rows get.
drop table if exists "flights__smoothing";
create table "flights__smoothing" as
select stack.feature, stack.m
from "flights__smoothing_by_fold" as stack
where stack.fold is null;

-- What each category is encoded as, from the other folds.
create temporary table "flights__encoded" as
select
    visible.feature,
    visible.category,
    visible.integer_category,
    visible.fold,
    coalesce(
        (visible.label_sum + own_smoothing_by_fold.m * (overall_visible.label_sum / nullif(overall_visible.label_count, 0)))
            / nullif(visible.label_count + own_smoothing_by_fold.m, 0),
        (overall_visible.label_sum / nullif(overall_visible.label_count, 0))
    ) as encoded_target
from "flights__visible" as visible
left join "flights__visible" as overall_visible
    on overall_visible.feature = '(all rows)'
    and visible.fold = overall_visible.fold
left join "flights__smoothing_by_fold" as own_smoothing_by_fold
    on visible.feature = own_smoothing_by_fold.feature
    and visible.fold = own_smoothing_by_fold.fold
where visible.feature in ('carrier', 'dest', 'tailnum', 'carrier x flight');

-- The training rows, encoded without leaking their labels.
drop table if exists "flights_train";
create table "flights_train" as
select
    source."id",
    source."date",
    source."hour",
    source."distance",
    source."late",
    carrier_encoded.encoded_target as "carrier_target",
    dest_encoded.encoded_target as "dest_target",
    tailnum_encoded.encoded_target as "tailnum_target",
    carrier_x_flight_encoded.encoded_target as "carrier_x_flight_target",
    cast(tailnum_stats.row_count - 1 as bigint) as "tailnum_count",
    case when source.origin__code = 0 then 1 else 0 end as "origin_ewr",
    case when source.origin__code = 1 then 1 else 0 end as "origin_jfk",
    case when source.origin__code = 2 then 1 else 0 end as "origin_lga"
from "flights__source_rows" as source
left join "flights__encoded" as carrier_encoded
    on carrier_encoded.feature = 'carrier'
    and source.carrier__key is not distinct from carrier_encoded.category
    and source.row__fold = carrier_encoded.fold
left join "flights__encoded" as dest_encoded
    on dest_encoded.feature = 'dest'
    and source.dest__key is not distinct from dest_encoded.category
    and source.row__fold = dest_encoded.fold
left join "flights__encoded" as tailnum_encoded
    on tailnum_encoded.feature = 'tailnum'
    and source.tailnum__key is not distinct from tailnum_encoded.category
    and source.row__fold = tailnum_encoded.fold
left join "flights__encoded" as carrier_x_flight_encoded
    on carrier_x_flight_encoded.feature = 'carrier x flight'
    and source.carrier__key is not distinct from carrier_x_flight_encoded.category
    and source.flight__key is not distinct from carrier_x_flight_encoded.integer_category
    and source.row__fold = carrier_x_flight_encoded.fold
left join "flights__stats" as tailnum_stats
    on tailnum_stats.feature = 'tailnum'
    and source.tailnum__key is not distinct from tailnum_stats.category;

-- New rows, encoded from the fitted tables.
drop table if exists "flights_scored";
create table "flights_scored" as
with typed as (
    select
        source."id",
        source."date",
        source."hour",
        source."distance",
        cast(source."carrier" as varchar) collate "binary" as carrier__key,
        cast(source."dest" as varchar) collate "binary" as dest__key,
        cast(source."tailnum" as varchar) collate "binary" as tailnum__key,
        cast(source."flight" as bigint) as flight__key,
        cast(source."origin" as varchar) collate "binary" as origin__key
    from "new_flights" as source
),

source_rows as (
    -- The source, with exact keys and plain numbers.
    select
        source.*,
        case origin__key
            when 'EWR' then 0
            when 'JFK' then 1
            when 'LGA' then 2
            else -1
        end as origin__code
    from typed as source
),

from_stats as (
    select
        max(stack.label_sum) as label_sum,
        max(stack.label_count) as label_count
    from "flights__stats" as stack
    where stack.feature = '(all rows)'
),

from_smoothing as (
    select
        max(case when stack.feature = 'carrier' then stack.m end) as carrier_m,
        max(case when stack.feature = 'dest' then stack.m end) as dest_m,
        max(case when stack.feature = 'tailnum' then stack.m end) as tailnum_m,
        max(case when stack.feature = 'carrier x flight' then stack.m end) as carrier_x_flight_m
    from "flights__smoothing" as stack
    where stack.feature in ('carrier', 'dest', 'tailnum', 'carrier x flight')
)

select
    source."id",
    source."date",
    source."hour",
    source."distance",
    coalesce(
        (coalesce(carrier_stats.label_sum, 0) + all_smoothing.carrier_m * (overall.label_sum / nullif(overall.label_count, 0)))
            / nullif(coalesce(carrier_stats.label_count, 0) + all_smoothing.carrier_m, 0),
        (overall.label_sum / nullif(overall.label_count, 0))
    ) as "carrier_target",
    coalesce(
        (coalesce(dest_stats.label_sum, 0) + all_smoothing.dest_m * (overall.label_sum / nullif(overall.label_count, 0)))
            / nullif(coalesce(dest_stats.label_count, 0) + all_smoothing.dest_m, 0),
        (overall.label_sum / nullif(overall.label_count, 0))
    ) as "dest_target",
    coalesce(
        (coalesce(tailnum_stats.label_sum, 0) + all_smoothing.tailnum_m * (overall.label_sum / nullif(overall.label_count, 0)))
            / nullif(coalesce(tailnum_stats.label_count, 0) + all_smoothing.tailnum_m, 0),
        (overall.label_sum / nullif(overall.label_count, 0))
    ) as "tailnum_target",
    coalesce(
        (coalesce(carrier_x_flight_stats.label_sum, 0) + all_smoothing.carrier_x_flight_m * (overall.label_sum / nullif(overall.label_count, 0)))
            / nullif(coalesce(carrier_x_flight_stats.label_count, 0) + all_smoothing.carrier_x_flight_m, 0),
        (overall.label_sum / nullif(overall.label_count, 0))
    ) as "carrier_x_flight_target",
    cast(coalesce(tailnum_stats.row_count, 0) as bigint) as "tailnum_count",
    case when source.origin__code = 0 then 1 else 0 end as "origin_ewr",
    case when source.origin__code = 1 then 1 else 0 end as "origin_jfk",
    case when source.origin__code = 2 then 1 else 0 end as "origin_lga"
from source_rows as source
left join "flights__stats" as carrier_stats
    on carrier_stats.feature = 'carrier'
    and source.carrier__key is not distinct from carrier_stats.category
cross join from_stats as overall
cross join from_smoothing as all_smoothing
left join "flights__stats" as dest_stats
    on dest_stats.feature = 'dest'
    and source.dest__key is not distinct from dest_stats.category
left join "flights__stats" as tailnum_stats
    on tailnum_stats.feature = 'tailnum'
    and source.tailnum__key is not distinct from tailnum_stats.category
left join "flights__stats" as carrier_x_flight_stats
    on carrier_x_flight_stats.feature = 'carrier x flight'
    and source.carrier__key is not distinct from carrier_x_flight_stats.category
    and source.flight__key is not distinct from carrier_x_flight_stats.integer_category;

drop table if exists "flights__source_rows";
drop table if exists "flights__cells";
drop table if exists "flights__visible";
drop table if exists "flights__smoothing_by_fold";
drop table if exists "flights__encoded";
commit;
