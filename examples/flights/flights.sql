-- The sqlenc model flights, in duckdb SQL. Unlike `sqlenc fit`, it does not check the rows first.
-- Frozen into this script: the 3 categories of origin (one_hot).

begin transaction;

-- The source, as the other steps read it.
create temporary view "flights_rows" as
with typed as (
    -- Source columns, as exact keys and plain numbers.
    select
        source."id",
        source."date",
        source."hour",
        source."distance",
        source."late",
        cast(source."carrier" as varchar) collate "binary" as carrier__key,
        cast(source."dest" as varchar) collate "binary" as dest__key,
        cast(source."tailnum" as varchar) collate "binary" as tailnum__key,
        cast(source."flight" as bigint) as flight__key,
        cast(source."origin" as varchar) collate "binary" as origin__key,
        cast(source."id" as bigint) as id__key,
        cast(source."late" as double) as row__label
    from "flights" as source
),

prepared as (
    -- Values that follow from the row alone.
    select
        typed.*,
        ((id__key % 2147483647 + 2147483647) * 506952113 + (id__key % 2147483629 + 2147483629) % 2147483629 * 374761393) % 2147483647 as id__spread
    from typed
),

prepared_2 as (
    select
        prepared.*,
        (id__spread * (id__spread + 361343993) + 1222041585) % 2147483647 as row__hash_seeded
    from prepared
),

prepared_3 as (
    select
        prepared_2.*,
        (row__hash_seeded * row__hash_seeded + 1689878291) % 2147483647 as row__hash
    from prepared_2
)

select
    "id",
    "date",
    "hour",
    "distance",
    "late",
    carrier__key,
    dest__key,
    tailnum__key,
    flight__key,
    origin__key,
    row__hash % 5 as row__fold,
    row__label
from prepared_3;

-- Counts and sums for each value of carrier (feature 0), dest (feature 1), tailnum (feature 2), by fold.
create temporary table "flights_cells_carrier_to_tailnum" as
select
    features.feature as feature,
    case features.feature
        when 0 then carrier__key
        when 1 then dest__key
        when 2 then tailnum__key
    end as category,
    row__fold as fold,
    cast(count(*) as double) as row_count,
    cast(count(row__label) as double) as label_count,
    coalesce(sum(row__label), 0) as label_sum
from "flights_rows" as prepared
cross join (values (0), (1), (2)) as features (feature)
group by 1, 2, 3;

-- Counts and sums for each value of carrier (feature 0), dest (feature 1), tailnum (feature 2).
create temporary table "flights_stats_carrier_to_tailnum" as
select
    parts.feature as feature,
    parts.category as category,
    coalesce(sum(parts.row_count), 0) as row_count,
    coalesce(sum(parts.label_count), 0) as label_count,
    coalesce(sum(parts.label_sum), 0) as label_sum
from "flights_cells_carrier_to_tailnum" as parts
group by parts.feature, parts.category;

-- Counts and sums for each value of carrier (feature 0), dest (feature 1), tailnum (feature 2) that a training row
-- sees: those of the other folds.
create temporary table "flights_visible_carrier_to_tailnum" as
select
    cells.feature as feature,
    cells.category as category,
    cells.fold as fold,
    cells.label_count as own_label_count,
    cells.label_sum as own_label_sum,
    totals.label_count - cells.label_count as label_count,
    totals.label_sum - cells.label_sum as label_sum
from "flights_cells_carrier_to_tailnum" as cells
inner join "flights_stats_carrier_to_tailnum" as totals
    on cells.feature = totals.feature
        and cells.category is not distinct from totals.category;

-- Counts and sums for all rows, by fold.
create temporary table "flights_cells_overall" as
select
    parts.fold as fold,
    coalesce(sum(parts.row_count), 0) as row_count,
    coalesce(sum(parts.label_count), 0) as label_count,
    coalesce(sum(parts.label_sum), 0) as label_sum
from (select * from "flights_cells_carrier_to_tailnum" as stack where stack.feature = 0) as parts
group by parts.fold;

-- Counts and sums for all rows.
create table "flights_stats_overall" as
select
    coalesce(sum(parts.row_count), 0) as row_count,
    coalesce(sum(parts.label_count), 0) as label_count,
    coalesce(sum(parts.label_sum), 0) as label_sum
from "flights_cells_overall" as parts;

-- Counts and sums for all rows that a training row sees: those of the other folds.
create temporary table "flights_visible_overall" as
select
    cells.fold as fold,
    totals.label_count - cells.label_count as label_count,
    totals.label_sum - cells.label_sum as label_sum
from "flights_cells_overall" as cells
cross join "flights_stats_overall" as totals;

-- The smoothing m for each value of carrier (feature 0), dest (feature 1), tailnum (feature 2), from the other folds.
create temporary table "flights_smoothing_visible_carrier_to_tailnum" as
with overall as (
    select
        stats.feature as feature,
        coalesce(sum(case when stats.label_count > 0 then 1 else 0 end), 0) as categories,
        coalesce(sum(stats.label_count), 0) as weight,
        coalesce(sum(stats.label_count * stats.label_count), 0) as weight_squares,
        coalesce(sum(stats.label_sum), 0) as total,
        coalesce(sum(stats.label_sum), 0) as squares,
        coalesce(sum(case when stats.label_count > 0 then stats.label_sum * stats.label_sum / stats.label_count else 0 end), 0) as explained
    from "flights_stats_carrier_to_tailnum" as stats
    group by stats.feature
),

states as (
    -- Each category with the rows of a fold, and without them.
    select
        visible.feature as feature,
        visible.fold as fold,
        1 as direction,
        visible.label_count + visible.own_label_count as label_count,
        visible.label_sum + visible.own_label_sum as label_sum
    from "flights_visible_carrier_to_tailnum" as visible
    union all
    select
        visible.feature as feature,
        visible.fold as fold,
        -1 as direction,
        visible.label_count as label_count,
        visible.label_sum as label_sum
    from "flights_visible_carrier_to_tailnum" as visible
),

changes as (
    -- What each fold adds to the sums.
    select
        stats.feature as feature,
        stats.fold as fold,
        sum(stats.direction * case when stats.label_count > 0 then 1 else 0 end) as categories,
        sum(stats.direction * stats.label_count) as weight,
        sum(stats.direction * stats.label_count * stats.label_count) as weight_squares,
        sum(stats.direction * stats.label_sum) as total,
        sum(stats.direction * stats.label_sum) as squares,
        sum(stats.direction * case when stats.label_count > 0 then stats.label_sum * stats.label_sum / stats.label_count else 0 end) as explained
    from states as stats
    group by stats.feature, stats.fold
),

summed as (
    select
        changes.feature as feature,
        changes.fold as fold,
        overall.categories - changes.categories as categories,
        overall.weight - changes.weight as weight,
        overall.weight_squares - changes.weight_squares as weight_squares,
        overall.total - changes.total as total,
        overall.squares - changes.squares as squares,
        overall.explained - changes.explained as explained
    from changes
    inner join overall on overall.feature = changes.feature
),

spread as (
    -- The sums of squares between and within categories.
    select
        feature,
        fold,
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
),

smoothing as (
    -- m: the variance within categories over that between them; NULL (infinite) if they differ only by chance.
    select
        feature,
        fold,
        case when ssb > (k - 1) * w
            then w * effective_n / (ssb - (k - 1) * w)
        end as m
    from variances
)

select * from smoothing;

-- What training rows are encoded as, for each value of carrier (feature 0), dest (feature 1), tailnum (feature 2), from
-- the other folds.
create temporary table "flights_encoded_carrier_to_tailnum" as
with visible as (
    -- What each row is allowed to see.
    select
        visible_carrier_to_tailnum.feature,
        visible_carrier_to_tailnum.category,
        visible_carrier_to_tailnum.fold,
        coalesce(visible_overall.label_sum, 0) as overall__label_sum,
        coalesce(visible_overall.label_count, 0) as overall__label_count,
        coalesce(visible_carrier_to_tailnum.label_sum, 0) as carrier_to_tailnum__label_sum,
        smoothing_visible_carrier_to_tailnum.m as carrier_to_tailnum__m,
        coalesce(visible_carrier_to_tailnum.label_count, 0) as carrier_to_tailnum__label_count
    from "flights_visible_carrier_to_tailnum" as visible_carrier_to_tailnum
    left join "flights_visible_overall" as visible_overall
        on visible_carrier_to_tailnum.fold = visible_overall.fold
    left join "flights_smoothing_visible_carrier_to_tailnum" as smoothing_visible_carrier_to_tailnum
        on visible_carrier_to_tailnum.feature = smoothing_visible_carrier_to_tailnum.feature
            and visible_carrier_to_tailnum.fold = smoothing_visible_carrier_to_tailnum.fold
),

derived as (
    -- Values that follow from what the row sees.
    select
        visible.*,
        overall__label_sum / nullif(overall__label_count, 0) as overall__mean
    from visible
)

select
    feature,
    category,
    fold,
    coalesce((carrier_to_tailnum__label_sum + carrier_to_tailnum__m * overall__mean) / nullif(carrier_to_tailnum__label_count + carrier_to_tailnum__m, 0), overall__mean) as encoded_target
from derived;

-- Counts and sums for each combination of carrier, flight, by fold.
create temporary table "flights_cells_carrier_x_flight" as
select
    carrier__key as category_1,
    flight__key as category_2,
    row__fold as fold,
    cast(count(*) as double) as row_count,
    cast(count(row__label) as double) as label_count,
    coalesce(sum(row__label), 0) as label_sum
from "flights_rows" as prepared
group by carrier__key, flight__key, row__fold;

-- Counts and sums for each combination of carrier, flight.
create table "flights_stats_carrier_x_flight" as
select
    parts.category_1 as category_1,
    parts.category_2 as category_2,
    coalesce(sum(parts.row_count), 0) as row_count,
    coalesce(sum(parts.label_count), 0) as label_count,
    coalesce(sum(parts.label_sum), 0) as label_sum
from "flights_cells_carrier_x_flight" as parts
group by parts.category_1, parts.category_2;

-- Counts and sums for each combination of carrier, flight that a training row sees: those of the other folds.
create temporary table "flights_visible_carrier_x_flight" as
select
    cells.category_1 as category_1,
    cells.category_2 as category_2,
    cells.fold as fold,
    cells.label_count as own_label_count,
    cells.label_sum as own_label_sum,
    totals.label_count - cells.label_count as label_count,
    totals.label_sum - cells.label_sum as label_sum
from "flights_cells_carrier_x_flight" as cells
inner join "flights_stats_carrier_x_flight" as totals
    on cells.category_1 is not distinct from totals.category_1
        and cells.category_2 is not distinct from totals.category_2;

-- The smoothing m for each combination of carrier, flight, from the other folds.
create temporary table "flights_smoothing_visible_carrier_x_flight" as
with overall as (
    select
        coalesce(sum(case when stats.label_count > 0 then 1 else 0 end), 0) as categories,
        coalesce(sum(stats.label_count), 0) as weight,
        coalesce(sum(stats.label_count * stats.label_count), 0) as weight_squares,
        coalesce(sum(stats.label_sum), 0) as total,
        coalesce(sum(stats.label_sum), 0) as squares,
        coalesce(sum(case when stats.label_count > 0 then stats.label_sum * stats.label_sum / stats.label_count else 0 end), 0) as explained
    from "flights_stats_carrier_x_flight" as stats
),

states as (
    -- Each category with the rows of a fold, and without them.
    select
        visible.fold as fold,
        1 as direction,
        visible.label_count + visible.own_label_count as label_count,
        visible.label_sum + visible.own_label_sum as label_sum
    from "flights_visible_carrier_x_flight" as visible
    union all
    select
        visible.fold as fold,
        -1 as direction,
        visible.label_count as label_count,
        visible.label_sum as label_sum
    from "flights_visible_carrier_x_flight" as visible
),

changes as (
    -- What each fold adds to the sums.
    select
        stats.fold as fold,
        sum(stats.direction * case when stats.label_count > 0 then 1 else 0 end) as categories,
        sum(stats.direction * stats.label_count) as weight,
        sum(stats.direction * stats.label_count * stats.label_count) as weight_squares,
        sum(stats.direction * stats.label_sum) as total,
        sum(stats.direction * stats.label_sum) as squares,
        sum(stats.direction * case when stats.label_count > 0 then stats.label_sum * stats.label_sum / stats.label_count else 0 end) as explained
    from states as stats
    group by stats.fold
),

summed as (
    select
        changes.fold as fold,
        overall.categories - changes.categories as categories,
        overall.weight - changes.weight as weight,
        overall.weight_squares - changes.weight_squares as weight_squares,
        overall.total - changes.total as total,
        overall.squares - changes.squares as squares,
        overall.explained - changes.explained as explained
    from changes
    cross join overall
),

spread as (
    -- The sums of squares between and within categories.
    select
        fold,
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
),

smoothing as (
    -- m: the variance within categories over that between them; NULL (infinite) if they differ only by chance.
    select
        fold,
        case when ssb > (k - 1) * w
            then w * effective_n / (ssb - (k - 1) * w)
        end as m
    from variances
)

select * from smoothing;

-- What training rows are encoded as, for each combination of carrier, flight, from the other folds.
create temporary table "flights_encoded_carrier_x_flight" as
with visible as (
    -- What each row is allowed to see.
    select
        visible_carrier_x_flight.category_1,
        visible_carrier_x_flight.category_2,
        visible_carrier_x_flight.fold,
        coalesce(visible_overall.label_sum, 0) as overall__label_sum,
        coalesce(visible_overall.label_count, 0) as overall__label_count,
        coalesce(visible_carrier_x_flight.label_sum, 0) as carrier_x_flight__label_sum,
        smoothing_visible_carrier_x_flight.m as carrier_x_flight__m,
        coalesce(visible_carrier_x_flight.label_count, 0) as carrier_x_flight__label_count
    from "flights_visible_carrier_x_flight" as visible_carrier_x_flight
    left join "flights_visible_overall" as visible_overall
        on visible_carrier_x_flight.fold = visible_overall.fold
    left join "flights_smoothing_visible_carrier_x_flight" as smoothing_visible_carrier_x_flight
        on visible_carrier_x_flight.fold = smoothing_visible_carrier_x_flight.fold
),

derived as (
    -- Values that follow from what the row sees.
    select
        visible.*,
        overall__label_sum / nullif(overall__label_count, 0) as overall__mean
    from visible
)

select
    category_1,
    category_2,
    fold,
    coalesce((carrier_x_flight__label_sum + carrier_x_flight__m * overall__mean) / nullif(carrier_x_flight__label_count + carrier_x_flight__m, 0), overall__mean) as encoded_target
from derived;

-- Counts and sums for each value of tailnum.
create table "flights_stats_tailnum" as
select category, row_count, label_count, label_sum from "flights_stats_carrier_to_tailnum" as stack where stack.feature = 2;

-- Counts and sums for each value of carrier.
create table "flights_stats_carrier" as
select category, row_count, label_count, label_sum from "flights_stats_carrier_to_tailnum" as stack where stack.feature = 0;

-- The smoothing m for each value of carrier (feature 0), dest (feature 1), tailnum (feature 2).
create temporary table "flights_smoothing_carrier_to_tailnum" as
with summed as (
    select
        stats.feature as feature,
        coalesce(sum(case when stats.label_count > 0 then 1 else 0 end), 0) as categories,
        coalesce(sum(stats.label_count), 0) as weight,
        coalesce(sum(stats.label_count * stats.label_count), 0) as weight_squares,
        coalesce(sum(stats.label_sum), 0) as total,
        coalesce(sum(stats.label_sum), 0) as squares,
        coalesce(sum(case when stats.label_count > 0 then stats.label_sum * stats.label_sum / stats.label_count else 0 end), 0) as explained
    from "flights_stats_carrier_to_tailnum" as stats
    group by stats.feature
),

spread as (
    -- The sums of squares between and within categories.
    select
        feature,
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
),

smoothing as (
    -- m: the variance within categories over that between them; NULL (infinite) if they differ only by chance.
    select
        feature,
        case when ssb > (k - 1) * w
            then w * effective_n / (ssb - (k - 1) * w)
        end as m
    from variances
)

select * from smoothing;

-- The smoothing m for each value of carrier.
create table "flights_smoothing_carrier" as
select m from "flights_smoothing_carrier_to_tailnum" as stack where stack.feature = 0;

-- Counts and sums for each value of dest.
create table "flights_stats_dest" as
select category, row_count, label_count, label_sum from "flights_stats_carrier_to_tailnum" as stack where stack.feature = 1;

-- The smoothing m for each value of dest.
create table "flights_smoothing_dest" as
select m from "flights_smoothing_carrier_to_tailnum" as stack where stack.feature = 1;

-- The smoothing m for each value of tailnum.
create table "flights_smoothing_tailnum" as
select m from "flights_smoothing_carrier_to_tailnum" as stack where stack.feature = 2;

-- The smoothing m for each combination of carrier, flight.
create table "flights_smoothing_carrier_x_flight" as
with summed as (
    select
        coalesce(sum(case when stats.label_count > 0 then 1 else 0 end), 0) as categories,
        coalesce(sum(stats.label_count), 0) as weight,
        coalesce(sum(stats.label_count * stats.label_count), 0) as weight_squares,
        coalesce(sum(stats.label_sum), 0) as total,
        coalesce(sum(stats.label_sum), 0) as squares,
        coalesce(sum(case when stats.label_count > 0 then stats.label_sum * stats.label_sum / stats.label_count else 0 end), 0) as explained
    from "flights_stats_carrier_x_flight" as stats
),

spread as (
    -- The sums of squares between and within categories.
    select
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
),

smoothing as (
    -- m: the variance within categories over that between them; NULL (infinite) if they differ only by chance.
    select
        case when ssb > (k - 1) * w
            then w * effective_n / (ssb - (k - 1) * w)
        end as m
    from variances
)

select * from smoothing;

-- Counts and sums for each value of origin.
create table "flights_stats_origin" as
select
    origin__key as category,
    cast(count(*) as double) as row_count,
    cast(count(row__label) as double) as label_count,
    coalesce(sum(row__label), 0) as label_sum
from "flights_rows" as prepared
group by origin__key;

-- The training rows, encoded without leaking their labels.
create table "flights_train" as
with visible as (
    -- What each row is allowed to see.
    select
        source."id",
        source."date",
        source."hour",
        source."distance",
        source."late",
        source.carrier__key,
        source.dest__key,
        source.tailnum__key,
        source.flight__key,
        source.origin__key,
        source.row__fold,
        case
            when origin__key = 'EWR' then 0
            when origin__key = 'JFK' then 1
            when origin__key = 'LGA' then 2
            else -1
        end as origin__code,
        encoded_carrier.encoded_target as carrier__encoded_target,
        encoded_dest.encoded_target as dest__encoded_target,
        encoded_tailnum.encoded_target as tailnum__encoded_target,
        encoded_carrier_x_flight.encoded_target as carrier_x_flight__encoded_target,
        coalesce(stats_tailnum.row_count, 0) as tailnum__row_count
    from "flights_rows" as source
    left join (select * from "flights_encoded_carrier_to_tailnum" as stack where stack.feature = 0) as encoded_carrier
        on source.carrier__key is not distinct from encoded_carrier.category
            and source.row__fold = encoded_carrier.fold
    left join (select * from "flights_encoded_carrier_to_tailnum" as stack where stack.feature = 1) as encoded_dest
        on source.dest__key is not distinct from encoded_dest.category
            and source.row__fold = encoded_dest.fold
    left join (select * from "flights_encoded_carrier_to_tailnum" as stack where stack.feature = 2) as encoded_tailnum
        on source.tailnum__key is not distinct from encoded_tailnum.category
            and source.row__fold = encoded_tailnum.fold
    left join "flights_encoded_carrier_x_flight" as encoded_carrier_x_flight
        on source.carrier__key is not distinct from encoded_carrier_x_flight.category_1
            and source.flight__key is not distinct from encoded_carrier_x_flight.category_2
            and source.row__fold = encoded_carrier_x_flight.fold
    left join "flights_stats_tailnum" as stats_tailnum
        on source.tailnum__key is not distinct from stats_tailnum.category
)

select
    "id",
    "date",
    "hour",
    "distance",
    "late",
    carrier__encoded_target as "carrier_target",
    dest__encoded_target as "dest_target",
    tailnum__encoded_target as "tailnum_target",
    carrier_x_flight__encoded_target as "carrier_x_flight_target",
    cast(tailnum__row_count as bigint) as "tailnum_count",
    case when origin__code = 0 then 1 else 0 end as "origin_ewr",
    case when origin__code = 1 then 1 else 0 end as "origin_jfk",
    case when origin__code = 2 then 1 else 0 end as "origin_lga"
from visible;

drop table if exists "flights_smoothing_carrier_to_tailnum";
drop table if exists "flights_encoded_carrier_x_flight";
drop table if exists "flights_smoothing_visible_carrier_x_flight";
drop table if exists "flights_visible_carrier_x_flight";
drop table if exists "flights_cells_carrier_x_flight";
drop table if exists "flights_encoded_carrier_to_tailnum";
drop table if exists "flights_smoothing_visible_carrier_to_tailnum";
drop table if exists "flights_visible_overall";
drop table if exists "flights_cells_overall";
drop table if exists "flights_visible_carrier_to_tailnum";
drop table if exists "flights_stats_carrier_to_tailnum";
drop table if exists "flights_cells_carrier_to_tailnum";
drop view if exists "flights_rows";

-- New rows, encoded from the fitted tables.
create table "flights_scored" as
with typed as (
    -- Source columns, as exact keys and plain numbers.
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

visible as (
    -- What each row is allowed to see.
    select
        typed.*,
        coalesce(stats_overall.label_sum, 0) as overall__label_sum,
        coalesce(stats_overall.label_count, 0) as overall__label_count,
        coalesce(stats_carrier.label_sum, 0) as carrier__label_sum,
        smoothing_carrier.m as carrier__m,
        coalesce(stats_carrier.label_count, 0) as carrier__label_count,
        coalesce(stats_dest.label_sum, 0) as dest__label_sum,
        smoothing_dest.m as dest__m,
        coalesce(stats_dest.label_count, 0) as dest__label_count,
        coalesce(stats_tailnum.label_sum, 0) as tailnum__label_sum,
        smoothing_tailnum.m as tailnum__m,
        coalesce(stats_tailnum.label_count, 0) as tailnum__label_count,
        coalesce(stats_carrier_x_flight.label_sum, 0) as carrier_x_flight__label_sum,
        smoothing_carrier_x_flight.m as carrier_x_flight__m,
        coalesce(stats_carrier_x_flight.label_count, 0) as carrier_x_flight__label_count,
        coalesce(stats_tailnum.row_count, 0) as tailnum__row_count,
        case
            when origin__key = 'EWR' then 0
            when origin__key = 'JFK' then 1
            when origin__key = 'LGA' then 2
            else -1
        end as origin__code
    from typed
    cross join "flights_stats_overall" as stats_overall
    left join "flights_stats_carrier" as stats_carrier
        on typed.carrier__key is not distinct from stats_carrier.category
    cross join "flights_smoothing_carrier" as smoothing_carrier
    left join "flights_stats_dest" as stats_dest
        on typed.dest__key is not distinct from stats_dest.category
    cross join "flights_smoothing_dest" as smoothing_dest
    left join "flights_stats_tailnum" as stats_tailnum
        on typed.tailnum__key is not distinct from stats_tailnum.category
    cross join "flights_smoothing_tailnum" as smoothing_tailnum
    left join "flights_stats_carrier_x_flight" as stats_carrier_x_flight
        on typed.carrier__key is not distinct from stats_carrier_x_flight.category_1
            and typed.flight__key is not distinct from stats_carrier_x_flight.category_2
    cross join "flights_smoothing_carrier_x_flight" as smoothing_carrier_x_flight
),

derived as (
    -- Values that follow from what the row sees.
    select
        visible.*,
        overall__label_sum / nullif(overall__label_count, 0) as overall__mean
    from visible
)

select
    "id",
    "date",
    "hour",
    "distance",
    coalesce((carrier__label_sum + carrier__m * overall__mean) / nullif(carrier__label_count + carrier__m, 0), overall__mean) as "carrier_target",
    coalesce((dest__label_sum + dest__m * overall__mean) / nullif(dest__label_count + dest__m, 0), overall__mean) as "dest_target",
    coalesce((tailnum__label_sum + tailnum__m * overall__mean) / nullif(tailnum__label_count + tailnum__m, 0), overall__mean) as "tailnum_target",
    coalesce((carrier_x_flight__label_sum + carrier_x_flight__m * overall__mean) / nullif(carrier_x_flight__label_count + carrier_x_flight__m, 0), overall__mean) as "carrier_x_flight_target",
    cast(tailnum__row_count as bigint) as "tailnum_count",
    case when origin__code = 0 then 1 else 0 end as "origin_ewr",
    case when origin__code = 1 then 1 else 0 end as "origin_jfk",
    case when origin__code = 2 then 1 else 0 end as "origin_lga"
from derived;

commit;
