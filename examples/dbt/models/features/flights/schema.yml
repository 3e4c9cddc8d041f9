# Written by sqlenc as schema.yml, from the spec 'flights'.
# Do not edit it: the next export replaces it.

version: 2

models:
  - name: flights_train
    description: >-
      The training rows, encoded without leaking their labels. Train on this table. Frozen at export: the 3 categories
      of origin (one_hot).
    columns:
      - name: id
        description: "The row's id."
        quote: true
        data_tests:
          - unique:
              name: flights_train__id_unique
          - not_null:
              name: flights_train__id_not_null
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
        description: "The number of rows with this tailnum. From all other training rows; it uses no label."
      - name: origin_ewr
        description: "1 if origin is EWR, else 0. It uses no label."
      - name: origin_jfk
        description: "1 if origin is JFK, else 0. It uses no label."
      - name: origin_lga
        description: "1 if origin is LGA, else 0. It uses no label."

  - name: flights_scored
    description: >-
      New rows, encoded from the fitted tables. No label is read. Frozen at export: the 3 categories of origin
      (one_hot).
    columns:
      - name: id
        description: "The row's id."
        quote: true
        data_tests:
          - unique:
              name: flights_scored__id_unique
          - not_null:
              name: flights_scored__id_not_null
      - name: date
        description: Passed on unchanged.
      - name: hour
        description: Passed on unchanged.
      - name: distance
        description: Passed on unchanged.
      - name: carrier_target
        description: >-
          The mean of the target for this carrier: (n * its own value + m * prior) / (n + m), with m estimated from the
          data. From all training rows.
      - name: dest_target
        description: >-
          The mean of the target for this dest: (n * its own value + m * prior) / (n + m), with m estimated from the
          data. From all training rows.
      - name: tailnum_target
        description: >-
          The mean of the target for this tailnum: (n * its own value + m * prior) / (n + m), with m estimated from the
          data. From all training rows.
      - name: carrier_x_flight_target
        description: >-
          The mean of the target for this carrier x flight: (n * its own value + m * prior) / (n + m), with m estimated
          from the data. From all training rows.
      - name: tailnum_count
        description: "The number of rows with this tailnum. From all training rows; it uses no label."
      - name: origin_ewr
        description: "1 if origin is EWR, else 0. It uses no label."
      - name: origin_jfk
        description: "1 if origin is JFK, else 0. It uses no label."
      - name: origin_lga
        description: "1 if origin is LGA, else 0. It uses no label."

  - name: flights__stats
    description: Counts and sums for each category.
    columns:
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

  - name: flights__smoothing
    description: "The same from all rows, which is what new rows get."
    columns:
      - name: feature
        description: The column or the cross that the row is about.

  - name: flights__fit_source_rows
    description: "The source, with exact keys and plain numbers."

  - name: flights__fit_cells
    description: Counts and sums for each category and fold.

  - name: flights__fit_visible
    description: "What a training row sees: the other folds."

  - name: flights__fit_smoothing_by_fold
    description: "m: the variance within categories over that between them; NULL if they differ only by chance."

  - name: flights__fit_encoded
    description: "What each category is encoded as, from the other folds."

  - name: flights__fit_checks
    description: What is wrong with the training rows. An error here stops the fit.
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
      - name: late_has_new_classes
        description: >-
          The number of rows whose late is not among the 2 classes. Correct them, or change `target` in the spec.
        data_tests:
          - accepted_values:
              name: flights__fit_checks__late_has_new_classes
              arguments:
                values: [0]
                quote: false
              config:
                severity: error
      - name: rows_to_encode
        description: The number of rows that are to be encoded.
      - name: origin_vocabulary_is_stale
        description: >-
          The number of codes of origin that have come or gone since the export. Export again, from a sample that is up
          to date.
        data_tests:
          - accepted_values:
              name: flights__fit_checks__origin_vocabulary_is_stale
              arguments:
                values: [0]
                quote: false
              config:
                severity: warn

  - name: flights__fit_split_checks
    description: "Whether the split leaves rows to learn from. If not, the fit stops."
    columns:
      - name: check_folds
        description: >-
          1 means: Every labelled row falls in one fold, which leaves it nothing to be encoded from. Add rows, or set
          `training.fold_column`.
        data_tests:
          - accepted_values:
              name: flights__fit_split_checks__check_folds
              arguments:
                values: [0]
                quote: false
              config:
                severity: error

  - name: flights__score_checks
    description: What is wrong with the new rows. An error here stops the scoring.
    columns:
      - name: rows_to_encode
        description: The number of rows that are to be encoded.
      - name: carrier_unseen_share
        description: >-
          The share of rows whose carrier is unknown to the fit. Above 0.2 it is a warning: fit again, or look for a
          change upstream.
        data_tests:
          - accepted_values:
              name: flights__score_checks__carrier_unseen_share
              arguments:
                values: [0]
                quote: false
              config:
                severity: warn
                where: "carrier_unseen_share > 0.2"
      - name: dest_unseen_share
        description: >-
          The share of rows whose dest is unknown to the fit. Above 0.2 it is a warning: fit again, or look for a change
          upstream.
        data_tests:
          - accepted_values:
              name: flights__score_checks__dest_unseen_share
              arguments:
                values: [0]
                quote: false
              config:
                severity: warn
                where: "dest_unseen_share > 0.2"
      - name: tailnum_unseen_share
        description: >-
          The share of rows whose tailnum is unknown to the fit. Above 0.2 it is a warning: fit again, or look for a
          change upstream.
        data_tests:
          - accepted_values:
              name: flights__score_checks__tailnum_unseen_share
              arguments:
                values: [0]
                quote: false
              config:
                severity: warn
                where: "tailnum_unseen_share > 0.2"
      - name: carrier_x_flight_unseen_share
        description: >-
          The share of rows whose carrier x flight is unknown to the fit. Above 0.2 it is a warning: fit again, or look
          for a change upstream.
        data_tests:
          - accepted_values:
              name: flights__score_checks__carrier_x_flight_unseen_share
              arguments:
                values: [0]
                quote: false
              config:
                severity: warn
                where: "carrier_x_flight_unseen_share > 0.2"
      - name: origin_unseen_share
        description: >-
          The share of rows whose origin is unknown to the fit. Above 0.2 it is a warning: fit again, or look for a
          change upstream.
        data_tests:
          - accepted_values:
              name: flights__score_checks__origin_unseen_share
              arguments:
                values: [0]
                quote: false
              config:
                severity: warn
                where: "origin_unseen_share > 0.2"

  - name: flights__fit_audit
    description: What is wrong with the tables that were built. Only its tests read it.
    columns:
      - name: rows_gained_or_lost
        description: How far the number of encoded rows is from the number given.
        data_tests:
          - accepted_values:
              name: flights__fit_audit__rows_gained_or_lost
              arguments:
                values: [0]
                quote: false
              config:
                severity: error
      - name: stats_repeats_keys
        description: "The number of keys (feature, category, integer_category) that stats repeats."
        data_tests:
          - accepted_values:
              name: flights__fit_audit__stats_repeats_keys
              arguments:
                values: [0]
                quote: false
              config:
                severity: error
      - name: smoothing_repeats_keys
        description: "The number of keys (feature) that smoothing repeats."
        data_tests:
          - accepted_values:
              name: flights__fit_audit__smoothing_repeats_keys
              arguments:
                values: [0]
                quote: false
              config:
                severity: error

  - name: flights__score_audit
    description: What is wrong with the tables that were built. Only its tests read it.
    columns:
      - name: rows_gained_or_lost
        description: How far the number of encoded rows is from the number given.
        data_tests:
          - accepted_values:
              name: flights__score_audit__rows_gained_or_lost
              arguments:
                values: [0]
                quote: false
              config:
                severity: error
