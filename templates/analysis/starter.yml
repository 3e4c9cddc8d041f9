{# The spec that `sqlenc init` prints. All that a user wrote passes through `text`, in comments too. #}
# A starting point for {{ source | text }} ({{ rows | counted('row') }}). Save it as NAME.yml, check it, then:
#   {{ command }}
{% if sampled is not none %}
# Searched on {{ sampled | counted('row') }}. A gain is the share of the target's variance that a choice explains on new rows.
# A plain gain is what a column explains alone. A gain with a + is what a choice adds to the model so far.
{% endif %}

{% if id %}
id: {{ id | text }}  # unique and never missing
{% elif has_order %}
# No column looks like a row key, so each row's position is used. Name one as `id` if rows may be reordered.
{% else %}
# No column is unique. The rows of a table have no order, so folds need a key: add one, and name it as `id`.
{% endif %}

{% if not targets %}
# There is no target, so no encoder here learns from a label. For those, give `sqlenc init` a --target.
{% else %}
target:
  {% for each in targets %}
    {% set label, indent = each.label, '    ' if targets[1:] else '  ' %}
  {{ '- ' if targets[1:] }}column: {{ each.column.name | text }}
    {% if label.task == 'regression' %}
{{ indent }}task: regression  # a number{{ '; if its few values are classes, say multiclass' if each.column.distinct <= few and not each.column.fractions }}
    {% elif label.task == 'multiclass' %}
{{ indent }}task: multiclass  # {{ label.classes | map('text') | listed }}
    {% else %}
{{ indent }}task: binary  # {{ label.classes | map('text') | listed }}
{{ indent }}positive: {{ label.positives[0] | text }}  # counts as 1{{ '; the rarer class, so check it' if each.is_guess }}
    {% endif %}
    {% if each.classes %}
{{ indent }}classes: {{ each.classes | text }}
    {% endif %}
  {% endfor %}

  {% if scheme == 'kfold' %}
training:
  scheme: kfold  # each training row is encoded from the other folds, never from its own label
  folds: {{ folds }}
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

{% if proposal.derived %}
derive:
  {% for each in proposal.derived %}
    {% set way, value = each.derive.items() | first %}
  {{ each.name | text }}: {from: {{ each.origin.name | text }}, {{ way }}: {{ value | text }}}{{ '  # some spellings differ only in this' if way == 'clean' }}
  {% endfor %}

{% endif %}
{% if proposal.keep is not none %}
keep:  # every column but the categories{{ ' and the leaks' if 'leak' in passed and sampled is not none }}; a number that is encoded is passed on too
  {% for name in proposal.keep %}
  - {{ name | text }}
  {% endfor %}

{% endif %}
{% if doubtful %}
# WARNING: these columns predict the target almost exactly. Use them only if they are known beforehand.
{% endif %}
encoders:
{% for type, choices in proposal.encoders.items() %}
  - type: {{ type }}  # {{ {
      'one_hot': 'few categories: a column for each',
      'target': 'the mean label of each category, shrunk where it has few rows',
      'joint': 'the effect of each, fitted together; remove it to use `sqlenc update` or `expanding`',
      'count': 'how common each category is',
    }[type] }}
  {% if type == 'count' and sampled is not none %}
    scale: log
  {% endif %}
    columns:
  {% for choice in choices %}
    {% set column, names = choice.columns[0], choice.columns | map(attribute='name') | list %}
    {% set notes = [] %}
    {% if not names[1:] and column.is_category %}
      {% set _ = notes.append(column.origin.distinct | counted('value') ~ (' before cleaning' if column.derive else '')) %}
      {% if column.origin.is_numeric %}
        {% set _ = notes.append('numbers, but ' ~ ('named like a code' if column.origin.content == 'category' else 'they act as codes')) %}
      {% endif %}
    {% endif %}
    {% if sampled is not none %}
      {% set _ = notes.append('gain ' ~ ('' if notes else '+') ~ '%.2f%%' | format(100 * choice.gain)) %}
    {% endif %}
    {% set parts = choice.columns | map(attribute='derive.part', default='') | list %}
    {% if 'day' in parts and 'month' in parts %}
      {% set _ = notes.append('this is the date, so it is no help in predicting later days') %}
    {% endif %}
    {% set is_repeat = sampled is not none and type in ('joint', 'count') and 'target' in proposal.encoders %}
      - {{ (names if names[1:] else names[0]) | text }}{{ '  # ' ~ notes | join('; ') if not is_repeat }}
  {% endfor %}
{% endfor %}
{% if too_many_classes %}
# `target` would add a column for each of the {{ too_many_classes }} classes, so counts are used in its place.
{% endif %}
{% if passed %}

  {% if proposal.keep is none %}
# Not encoded, and passed on as they are. To drop some, list the others under `keep`.
  {% else %}
# Not encoded:
  {% endif %}
  {% for content, names in passed.items() %}
# - {{ {
      'leak': 'WARNING, these predict the target almost exactly' ~ ('; do not train on them' if sampled is none else ', and are left out of `keep`; do not add them') ~ ' unless they are known beforehand',
      'number': 'numbers (encode any that are codes)',
      'gappy': 'numbers, but held as text for values such as NA' ~ (' (see --null)' if is_file else ''),
      'time': 'times',
      'constant': 'one value or none',
      'unique': 'a new value in nearly every row, so nothing to learn',
      'prose': 'free text',
    }[content] }}:
    {% for line in names | map('text') | lines %}
#     {{ line }}
    {% endfor %}
  {% endfor %}
{% endif %}
