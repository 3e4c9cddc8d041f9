{# A row of more than about 1,000 doubles does not fit a page, so the standard max_columns holds. #}
{% set transactional = true %}
{% set temporary = ['upload'] %}
{% set may_make_temporary %}
select has_database_privilege(current_database(), 'temporary') and current_setting('transaction_read_only') = 'off'
{% endset %}
{% set isolation = 'REPEATABLE READ' %}
{% set traces_views = true %}
{% set views_keep_columns = true %}
{% set advice = {
    'deadlock detected': 'Another run needed the same tables, and this one changed nothing. Run it again.',
    'cannot drop table .*sqlenc_.* depend on it': 'Each fit replaces the tables of its model, so drop what depends on them. '
        ~ 'For a view that follows the model, use `transform --view`.',
    'cannot drop view .* depend on it': 'A view is dropped with its model, or when its columns change. First drop what reads it.',
    'permission denied for schema (.+)': 'Name a schema in which this user may create tables, with --schema (schema=) for the '
        ~ 'model and in --out for the rows. Or ask its owner to run: GRANT USAGE, CREATE ON SCHEMA \\1 TO the user. '
        ~ 'To read it, USAGE is enough.',
    'schema ".*" does not exist|no schema has been selected': 'Name one that exists and that this user may use, with --schema '
        ~ '(schema=) for the model and in --out for the rows.',
    'must be owner of table (?!sqlenc_)': 'To write into a table that another role owns, use --mode replace.',
} %}
{# The planner has no statistics on NULL-safe keys, and would sort every row for each join and compile each query.
   Its sample can miss a small feature of a stack, which it would then loop over for every row. #}
{% set settings = ['set local enable_mergejoin = off', 'set local enable_nestloop = off', 'set local jit = off'] %}
{# ANALYZE need only size the tables, and the default 4MB would spill the joins to disk.
   The default cost of a worker's row would keep the steps that return many on one core. #}
{% set tuning = [
    'set local default_statistics_target = 10',
    "set local work_mem = '64MB'",
    'set local parallel_tuple_cost = 0.005',
] %}
{% set drops_several = true %}
{# It would sort a stack. #}
{% set counts_apart = 10000 %}

{% set fence = 'offset 0' %}

{% set text_type = 'text' %}
{% set column_types = {'zoned': 'timestamptz'} %}

{# An E string reads the same whatever standard_conforming_strings is set to. #}
{% macro text(value) %}
{{ 'E' if '\\' in value }}'{{ value | replace('\\', '\\\\') | replace("'", "''") }}'
{% endmacro %}

{% macro without_nan(value) %}
nullif({{ value }}, 'NaN')
{% endmacro %}

{% macro exact(value) %}
{{ value }} collate "C"
{% endmacro %}

{# IS NOT DISTINCT FROM would be a nested loop. #}
{% macro same(left, right, kind) %}
{% set filler = '0' if kind in ('integer', 'float') else "''" %}
coalesce({{ left }}, {{ filler }}) = coalesce({{ right }}, {{ filler }})
    and ({{ left }} is null) = ({{ right }} is null)
{% endmacro %}

{% macro md5_60(value) %}
cast(cast('x' || substr(md5(convert_to({{ value }}, 'UTF8')), 1, 15) as bit(60)) as bigint)
{% endmacro %}

{# A database's own collation may know only ASCII. #}
{% macro lower(value) %}
lower(({{ value }}) collate "und-x-icu") collate "C"
{% endmacro %}

{% macro replace_matches(value, pattern, by) %}
regexp_replace(({{ value }}) collate "C", {{ d.text(pattern) }}, {{ d.text(by) }}, 'g')
{% endmacro %}

{% macro matches(value, pattern) %}
{{ value }} ~ {{ d.text(pattern) }}
{% endmacro %}

{% macro pieces(separator, cells) %}
select cells.cell, unnest(string_to_array(cells.cell, {{ d.text(separator) }})) as piece
from {{ cells }} as cells
{% endmacro %}

{% macro parse_zoned(value) %}
({{ d.parse_timestamp(value) }} at time zone 'UTC')
{% endmacro %}

{% macro epoch(value, kind) %}
cast(extract(epoch from {{ value }}) * 1000000 as bigint)
{% endmacro %}

{% macro in_zone(epoch, zone) %}
{{ d.epoch('to_timestamp(floor(' ~ epoch ~ ' / 1e6)) at time zone ' ~ d.text(zone), 'timestamp') }}
{% endmacro %}

{% macro iso_date(value) %}
to_char(cast({{ value }} as timestamp), 'YYYY-MM-DD')
{% endmacro %}

{% macro iso_timestamp(value) %}
to_char(to_timestamp(extract(epoch from {{ value }})) at time zone 'UTC', 'YYYY-MM-DD HH24:MI:SS.US')
{% endmacro %}

{% macro begin(write) %}
begin transaction isolation level {{ d.isolation | lower }}
{% endmacro %}

{% macro create_scratch(table, select) %}
create unlogged table {{ table }} as
{{ select }}
{% endmacro %}

{% macro tune(table, keys, index) %}
{{ 'create index on ' ~ table ~ ' (feature);\n' if 'feature' in keys }}analyze {{ table }}
{% endmacro %}

{% macro copy_from_client(table) %}
copy {{ table }} from stdin (format csv, encoding 'UTF8')
{% endmacro %}

{# Without a schema, whatever the search path reaches. #}
{% macro list_tables(namespace) %}
select relations.relname
from pg_catalog.pg_class as relations
inner join pg_catalog.pg_namespace as schemas on schemas.oid = relations.relnamespace
where relations.relkind in ('r', 'p', 'v', 'm', 'f')
{% if namespace %}
    and schemas.nspname = {{ d.text(namespace[-1]) }}
{% else %}
    and schemas.nspname <> 'pg_catalog' and pg_catalog.pg_table_is_visible(relations.oid)
{% endif %}
{% endmacro %}

{# A domain counts as the type beneath it. #}
{% macro list_columns(table, namespace, name) %}
with recursive typed as (
    select attnum as place, attname as name, atttypid as type, atttypmod as modifier
    from pg_catalog.pg_attribute
    where attrelid = cast({{ d.text(table) }} as regclass) and attnum > 0 and not attisdropped
    union all
    select typed.place, typed.name, domains.typbasetype, domains.typtypmod
    from typed
    inner join pg_catalog.pg_type as domains on domains.oid = typed.type and domains.typtype = 'd'
)

select typed.name, case when types.typtype = 'e' then 'enum' else pg_catalog.format_type(typed.type, typed.modifier) end
from typed
inner join pg_catalog.pg_type as types on types.oid = typed.type and types.typtype <> 'd'
order by typed.place
{% endmacro %}

{# A snapshot does not keep partitions from being attached, nor a row policy from choosing at random. #}
{% macro is_steady(table, namespace, name) %}
select 1
from pg_catalog.pg_class
where oid = cast({{ d.text(table) }} as regclass) and relkind in ('r', 'm') and not relhassubclass and not relrowsecurity
{% endmacro %}

{# A table that was truncated or rebuilt after the snapshot began looks empty. pg_class still names its old file. #}
{% set rewritten_tables %}
select cast(cast(locks.relation as regclass) as text)
from pg_catalog.pg_locks as locks
left join pg_catalog.pg_class as relations on relations.oid = locks.relation
where locks.pid = pg_backend_pid() and locks.locktype = 'relation'
    and pg_relation_filenode(locks.relation) <> coalesce(relations.relfilenode, 0) and relations.relfilenode is distinct from 0
    and (pg_identify_object(cast('pg_class' as regclass), locks.relation, 0)).type in ('table', 'materialized view')
{% endset %}

{% macro view_definition(table, namespace, name) %}
select pg_get_viewdef(oid) from pg_catalog.pg_class where oid = to_regclass({{ d.text(table) }}) and relkind in ('v', 'm')
{% endmacro %}

{# A table without a list of grants has those of its owner. #}
{% macro grants(namespace, names) %}
select
    relations.relname,
    string_agg(distinct granted.privilege_type, ', '),
    case when granted.grantee = 0 then 'public' else cast(cast(granted.grantee as regrole) as text) end,
    granted.is_grantable
from pg_catalog.pg_class as relations
cross join aclexplode(coalesce(relations.relacl, acldefault('r', relations.relowner))) as granted
where (granted.grantee = 0 or pg_get_userbyid(granted.grantee) <> current_user) and relations.oid in (
{% for name in names %}
    to_regclass({{ d.text((d.quote(namespace[-1]) ~ '.' if namespace else '') ~ d.quote(name)) }}){{ ',' if not loop.last }}
{% endfor %}
)
group by relations.relname, granted.grantee, granted.is_grantable
{% endmacro %}

{# Whatever the source has read, even through a function, is locked. A table's own constraints go with it. #}
{% macro ties(table, namespace, name) %}
{% set oid = 'cast(' ~ d.text(table) ~ ' as regclass)' %}
select 'read', '' from pg_catalog.pg_locks where pid = pg_backend_pid() and relation = {{ oid }}
union all
select case when relkind = 'p' then 'partitioned' else 'view' end, '' from pg_catalog.pg_class where oid = {{ oid }} and relkind <> 'r'
union all
select 'child', cast(cast(inhparent as regclass) as text) from pg_catalog.pg_inherits where inhrelid = {{ oid }}
union all
select 'parent', cast(cast(inhrelid as regclass) as text) from pg_catalog.pg_inherits where inhparent = {{ oid }}
union all
select
    case when classid = cast('pg_constraint' as regclass) then 'referenced' else 'needed' end,
    replace(pg_describe_object(classid, objid, 0), 'rule _RETURN on ', '')
from pg_catalog.pg_depend
where refobjid in ({{ oid }}, (select reltype from pg_catalog.pg_class where oid = {{ oid }})) and objid <> {{ oid }}
group by classid, objid
having bool_and(deptype = 'n')
{% endmacro %}

{% macro lock(namespace, name) %}
select case when pg_try_advisory_xact_lock(model.key) then true else pg_advisory_xact_lock(model.key) is null end
from (select hashtextextended(concat({{ d.text(namespace[-1]) if namespace else 'current_schema()' }}, '.', {{ d.text(name) }}), 0) as key) as model
{% endmacro %}
