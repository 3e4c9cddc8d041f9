{# The spec that `sqlenc init` prints. All that a user wrote passes through `text`, in comments too. #}
# A starting point for {{ source | text }} ({{ rows | counted('row') }}). Save it as NAME.yml, check it, then:
#   {{ command }}

{% if id %}
id: {{ id | text }}  # unique and never missing
{% elif has_order %}
# No column looks like a row key, so a row's position stands in. Name one as `id` if rows may be reordered.
{% else %}
# No column is unique. The rows of a table have no order, so folds need a key: add one, and name it as `id`.
{% endif %}

{% if not target %}
# There is no target, so no encoder here learns from a label. For those, give `sqlenc init` a --target.
{% else %}
target:
  column: {{ target | text }}
  {% if label.task == 'regression' %}
  task: regression  # a number{{ '; if its few values are classes, say multiclass' if few_values }}
  {% elif label.task == 'multiclass' %}
  task: multiclass  # {{ label.classes | map('text') | listed }}
  {% else %}
  task: binary  # {{ label.classes | map('text') | listed }}
  positive: {{ label.positives[0] | text }}  # counts as 1{{ '; the rarer class, so check it' if guessed }}
  {% endif %}
{% endif %}
{% if target %}

  {% if scheme == 'kfold' %}
training:
  scheme: kfold  # each training row is encoded from the other folds, never from its own label
  folds: 5
  {% elif scheme == 'expanding' %}
training:
  scheme: expanding  # needs no id: each training row is encoded from earlier rows only
  time: {{ time.name | text }}
  {% else %}
# Without an id there are no folds, so no encoder here learns from the label. Add one, and run `sqlenc init` again.
  {% endif %}
  {% if time and scheme != 'expanding' %}
# {{ time.name | text }} holds times. To predict the future, use this instead, and a row sees only earlier ones:
# training:
#   scheme: expanding
#   time: {{ time.name | text }}
    {% if time.present < rows %}
# It is missing in {{ (rows - time.present) | counted('row') }}; fill those in or drop them first.
    {% endif %}
  {% endif %}
{% endif %}

{% if doubtful %}
# WARNING: these columns all but restate the target. Use them only if they are known beforehand.
{% endif %}
encoders:
{% for type, columns in encoders.items() %}
  - type: {{ type }}  # {{ {
      'one_hot': 'few categories: a column for each',
      'target': 'many categories: the mean label of each, shrunk where it has few rows',
      'count': 'how common each category is',
    }[type] }}
    columns:
  {% for column in columns %}
      - {{ column.name | text }}  # {{ column.distinct | counted('value') }}{{ '; numbers, but named like a code' if column.is_numeric }}
  {% endfor %}
{% endfor %}
{% if too_many_classes %}
# `target` would add a column for each of the {{ label.classes | length }} classes, so counts are used in its place.
{% endif %}
{% if passed %}

# Not encoded, and passed on as they are. To drop some, list the others under `keep`.
  {% for content, names in passed.items() %}
# - {{ {
      'leak': 'WARNING, these all but restate the target; do not train on them unless they are known beforehand',
      'number': 'numbers (encode any that are codes)',
      'gappy': 'numbers, but held as text for values such as NA' ~ (' (see --null)' if is_file else ''),
      'time': 'times',
      'constant': 'one value or none',
      'unique': 'a new value in nearly every row, so nothing to learn',
      'prose': 'free text',
    }[content] }}:
    {% for line in names | map('text') | batch(8) %}
#     {{ line | join(', ') }}
    {% endfor %}
  {% endfor %}
{% endif %}
