# Written by sqlenc as schema.yml, from the spec 'flights'. Do not edit this folder's files.
# To export again, run `sqlenc dbt` in the project. It repeats this, from the project's folder:
# sqlenc dbt ../flights/flights.yml ../flights/flights.csv --out models/features --train past_flights --score upcoming_flights --dialect duckdb

version: 2

models:
  - name: flights__fit_checks
    description: What is wrong with the training rows. An error stops the fit.
    config:
      materialized: table
      tags: [sqlenc_fit, flights_fit]
    columns:
      - name: has_no_rows
        description: "1 if there are no training rows."
        data_tests:
          - accepted_values:
              name: flights__fit_checks__has_no_rows
              arguments:
                values: [0]
                quote: false
              config:
                severity: error
                fail_calc: "coalesce(max(value_field), 0)"
      - name: id_is_null
        description: "The number of rows in which id is NULL. Every row needs its id: fill them in, or drop those rows."
        data_tests:
          - accepted_values:
              name: flights__fit_checks__id_is_null
              arguments:
                values: [0]
                quote: false
              config:
                severity: error
                fail_calc: "coalesce(max(value_field), 0)"
      - name: flight_is_no_plain_integer
        description: >-
          The number of rows in which flight is no plain integer, as it was in the sample. Give it the type text under
          `types`, and export again.
        data_tests:
          - accepted_values:
              name: flights__fit_checks__flight_is_no_plain_integer
              arguments:
                values: [0]
                quote: false
              config:
                severity: error
                fail_calc: "coalesce(max(value_field), 0)"
      - name: id_repeats
        description: The number of rows that repeat an earlier id.
        data_tests:
          - accepted_values:
              name: flights__fit_checks__id_repeats
              arguments:
                values: [0]
                quote: false
              config:
                severity: error
                fail_calc: "coalesce(max(value_field), 0)"
      - name: late_never_varies
        description: "1 if late has fewer than two values."
        data_tests:
          - accepted_values:
              name: flights__fit_checks__late_never_varies
              arguments:
                values: [0]
                quote: false
              config:
                severity: error
                fail_calc: "coalesce(max(value_field), 0)"
      - name: late_has_new_classes
        description: "The number of rows in which late has new classes. Correct them, or change `target` in the spec."
        data_tests:
          - accepted_values:
              name: flights__fit_checks__late_has_new_classes
              arguments:
                values: [0]
                quote: false
              config:
                severity: error
                fail_calc: "coalesce(max(value_field), 0)"
      - name: origin_vocabulary_is_stale
        description: >-
          The number of rows whose origin has no column of its own. Export again, from a sample that is up to date.
        data_tests:
          - accepted_values:
              name: flights__fit_checks__origin_vocabulary_is_stale
              arguments:
                values: [0]
                quote: false
              config:
                severity: warn
                fail_calc: "coalesce(max(value_field), 0)"

  - name: flights__fit_rows
    description: "The training rows, with exact keys and plain numbers."
    config:
      materialized: table
      tags: [sqlenc_fit, flights_fit]

  - name: flights__fit_steps
    description: "The statistics for new rows and for training rows, one below another."
    config:
      materialized: table
      tags: [sqlenc_fit, flights_fit]
    columns:
      - name: part
        description: "The step that the row is from: stats, smoothing, encoded."

  - name: flights_train
    description: >-
      The training rows, encoded without leaking their labels. Frozen at export: the 3 categories of origin (one_hot).
    config:
      materialized: table
      tags: [sqlenc_fit, flights_fit]
    columns:
      - name: id
        description: "The row's id."
        quote: true
        data_tests:
          - not_null:
              name: flights_train__id_not_null
          - unique:
              name: flights_train__id_unique
      - name: date
        description: Passed on unchanged.
      - name: hour
        description: Passed on unchanged.
      - name: distance
        description: Passed on unchanged.
      - name: late
        description: Passed on unchanged.
      - name: carrier_target
        description: >-
          The mean of the target for this carrier: (n * its own value + m * prior) / (n + m), with m estimated from the
          data. From the other folds (kfold, folds: 5).
      - name: dest_target
        description: >-
          The mean of the target for this dest: (n * its own value + m * prior) / (n + m), with m estimated from the
          data. From the other folds (kfold, folds: 5).
      - name: tailnum_target
        description: >-
          The mean of the target for this tailnum: (n * its own value + m * prior) / (n + m), with m estimated from the
          data. From the other folds (kfold, folds: 5).
      - name: carrier_x_flight_target
        description: >-
          The mean of the target for this carrier x flight: (n * its own value + m * prior) / (n + m), with m estimated
          from the data. From the other folds (kfold, folds: 5).
      - name: tailnum_count
        description: "The number of rows with this tailnum. From all other rows (kfold, folds: 5)."
      - name: origin_ewr
        description: "1 if origin is EWR, else 0. It uses no label."
      - name: origin_jfk
        description: "1 if origin is JFK, else 0. It uses no label."
      - name: origin_lga
        description: "1 if origin is LGA, else 0. It uses no label."

  - name: flights__fitted
    description: "The fit that scoring reads. It is replaced last, when all else has passed."
    config:
      materialized: table
      tags: [sqlenc_fit, flights_fit]
    columns:
      - name: part
        description: "The fitted table that the row is from: stats, smoothing."
      - name: fitted_for_spec_55404d244b
        description: "Always 1. Scoring reads it, and so fails on a fit of another version of the spec."
      - name: feature
        description: The column or the cross that the row is about.
      - name: category
        description: "The feature's value, which may be NULL. A feature uses one such column for each of its own."
      - name: integer_category
        description: "The feature's value, which may be NULL. A feature uses one such column for each of its own."
      - name: row_count
        description: The number of rows.
      - name: label_count
        description: The number of labelled rows.
      - name: label_sum
        description: The sum of the target.
      - name: fingerprint
        description: The version of the spec that was fitted.
      - name: fitted_at
        description: "When the dbt run that made the fit started, as text."

  - name: flights__score_checks
    description: What is wrong with the new rows. An error stops scoring.
    config:
      materialized: table
      tags: [sqlenc_score, flights_score]
    columns:
      - name: flight_is_no_plain_integer
        description: >-
          The number of rows in which flight is no plain integer, as it was in the sample. Give it the type text under
          `types`, and export again.
        data_tests:
          - accepted_values:
              name: flights__score_checks__flight_is_no_plain_integer
              arguments:
                values: [0]
                quote: false
              config:
                severity: error
                fail_calc: "coalesce(max(value_field), 0)"
      - name: needs_a_refit
        description: "1 if the fitted table is empty, or was fitted for another version of the spec. Fit again."
        data_tests:
          - accepted_values:
              name: flights__score_checks__needs_a_refit
              arguments:
                values: [0]
                quote: false
              config:
                severity: error
                fail_calc: "coalesce(max(value_field), 0)"
      - name: carrier_unseen_share
        description: >-
          The share of rows whose carrier is unknown to the fit. Above 0.2 its test warns, and gives the percentage. Fit
          again, or look for a change upstream.
        data_tests:
          - accepted_values:
              name: flights__score_checks__carrier_unseen_percent
              arguments:
                values: [0]
                quote: false
              config:
                severity: warn
                fail_calc: "coalesce(cast(floor(100 * max(value_field) + 0.999999) as bigint), 0)"
                where: "carrier_unseen_share > 0.2"
                warn_if: "> 20"
      - name: dest_unseen_share
        description: >-
          The share of rows whose dest is unknown to the fit. Above 0.2 its test warns, and gives the percentage. Fit
          again, or look for a change upstream.
        data_tests:
          - accepted_values:
              name: flights__score_checks__dest_unseen_percent
              arguments:
                values: [0]
                quote: false
              config:
                severity: warn
                fail_calc: "coalesce(cast(floor(100 * max(value_field) + 0.999999) as bigint), 0)"
                where: "dest_unseen_share > 0.2"
                warn_if: "> 20"
      - name: tailnum_unseen_share
        description: >-
          The share of rows whose tailnum is unknown to the fit. Above 0.2 its test warns, and gives the percentage. Fit
          again, or look for a change upstream.
        data_tests:
          - accepted_values:
              name: flights__score_checks__tailnum_unseen_percent
              arguments:
                values: [0]
                quote: false
              config:
                severity: warn
                fail_calc: "coalesce(cast(floor(100 * max(value_field) + 0.999999) as bigint), 0)"
                where: "tailnum_unseen_share > 0.2"
                warn_if: "> 20"
      - name: carrier_x_flight_unseen_share
        description: >-
          The share of rows whose carrier x flight is unknown to the fit. Above 0.2 its test warns, and gives the
          percentage. Fit again, or look for a change upstream.
        data_tests:
          - accepted_values:
              name: flights__score_checks__carrier_x_flight_unseen_percent
              arguments:
                values: [0]
                quote: false
              config:
                severity: warn
                fail_calc: "coalesce(cast(floor(100 * max(value_field) + 0.999999) as bigint), 0)"
                where: "carrier_x_flight_unseen_share > 0.2"
                warn_if: "> 20"
      - name: origin_unseen_share
        description: >-
          The share of rows whose origin is unknown to the fit. Above 0.2 its test warns, and gives the percentage. Fit
          again, or look for a change upstream.
        data_tests:
          - accepted_values:
              name: flights__score_checks__origin_unseen_percent
              arguments:
                values: [0]
                quote: false
              config:
                severity: warn
                fail_calc: "coalesce(cast(floor(100 * max(value_field) + 0.999999) as bigint), 0)"
                where: "origin_unseen_share > 0.2"
                warn_if: "> 20"

  - name: flights_scored
    description: "New rows, encoded from the fit. Frozen at export: the 3 categories of origin (one_hot)."
    config:
      materialized: table
      tags: [sqlenc_score, flights_score]
    columns:
      - name: id
        description: "The row's id."
        quote: true
        data_tests:
          - not_null:
              name: flights_scored__id_not_null
          - unique:
              name: flights_scored__id_unique
      - name: date
        description: Passed on unchanged.
      - name: hour
        description: Passed on unchanged.
      - name: distance
        description: Passed on unchanged.
      - name: carrier_target
        description: >-
          The mean of the target for this carrier: (n * its own value + m * prior) / (n + m), with m estimated from the
          data. From the training rows.
      - name: dest_target
        description: >-
          The mean of the target for this dest: (n * its own value + m * prior) / (n + m), with m estimated from the
          data. From the training rows.
      - name: tailnum_target
        description: >-
          The mean of the target for this tailnum: (n * its own value + m * prior) / (n + m), with m estimated from the
          data. From the training rows.
      - name: carrier_x_flight_target
        description: >-
          The mean of the target for this carrier x flight: (n * its own value + m * prior) / (n + m), with m estimated
          from the data. From the training rows.
      - name: tailnum_count
        description: The number of rows with this tailnum. From the training rows.
      - name: origin_ewr
        description: "1 if origin is EWR, else 0. It uses no label."
      - name: origin_jfk
        description: "1 if origin is JFK, else 0. It uses no label."
      - name: origin_lga
        description: "1 if origin is LGA, else 0. It uses no label."
