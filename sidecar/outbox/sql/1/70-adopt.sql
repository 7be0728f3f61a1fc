-- Adopting an outbox table: what its trigger does with a row. See 71-handover.sql for putting it in place.
-- Names and text from users reach the generated SQL only through %I and %L.

create function aftercommit.adopt_refuse(message text, hint text) returns void language plpgsql as $$
begin
  raise '%', message using errcode = 'AC300', hint = hint;
end $$;

-- Jackson, unlike PostgreSQL, writes escapes in capitals and escapes what lies beyond U+FFFF. In a key that
-- decides the partition.
create function aftercommit.jackson_escapes(quoted text) returns text language sql immutable strict
return (select string_agg(case when part[1] is not null then '\u00' || upper(part[1])
                               when ascii(part[2]) > 65535
                               then '\u' || upper(to_hex(55296 + (ascii(part[2]) - 65536) / 1024))
                                 || '\u' || upper(to_hex(56320 + ascii(part[2]) % 1024))
                               else part[2] end, '' order by i)
        from regexp_matches(quoted, '\\u00(..)|(\\[^u]|[\u0020-\u005b\u005d-\uffff]+|[^\\])', 'g')
             with ordinality m (part, i));

create function aftercommit.connect_string(value text) returns text language sql stable
return case when value collate "C" ~ '[\u000b\u000e-\u001f\U00010000-\U0010ffff]'
            then aftercommit.jackson_escapes(to_json(value)::text) else to_json(value)::text end;

create type aftercommit.adopted_column as (
  name text,
  kind text,    -- The type's name, or that of the type which a domain is made from.
  optional boolean,
  value text,   -- SQL for the column of the row `new`.
  as_text text  -- SQL for the text that Kafka Connect makes of it.
);

-- Letter case counts only among columns that differ in nothing else.
create function aftercommit.adopt_column(adopted regclass, wanted text, flag text) returns aftercommit.adopted_column
language plpgsql stable as $$
declare
  c aftercommit.adopted_column;
  type_id oid;
  digits int;
begin
  select attname, not attnotnull, atttypid, atttypmod into c.name, c.optional, type_id, digits from pg_attribute
  where attrelid = adopted and attnum > 0 and not attisdropped and lower(attname::text) = lower(wanted)
  order by attname::text = wanted desc, attnum limit 1;
  if not found then
    perform aftercommit.adopt_refuse(format('table %s has no column "%s"', adopted, wanted),
      format('Name one of these with --%s: %s.', flag,
             (select string_agg(attname, ', ' order by attnum) from pg_attribute
              where attrelid = adopted and attnum > 0 and not attisdropped)));
  end if;
  while (select typtype = 'd' from pg_type where oid = type_id) loop
    select typbasetype, typtypmod into type_id, digits from pg_type where oid = type_id;
  end loop;
  select case when typtype = 'e' then 'enum' else typname end into c.kind from pg_type where oid = type_id;
  c.value := format('new.%I', c.name);
  c.as_text := format(case
    when c.kind in ('text', 'varchar', 'citext', 'uuid', 'json', 'jsonb', 'int2', 'int4', 'int8', 'bool') then '%s::text'
    -- A cast would drop the padding of one, and could be anybody's function for the other.
    when c.kind = 'bpchar' then 'textin(bpcharout(%s))'
    when c.kind = 'enum' then 'nullif(concat(%s), '''')'
    when c.kind = 'bytea' then 'translate(encode(%s, ''base64''), chr(10), '''')'
    when c.kind = 'timestamp' and digits between 0 and 3 then '(extract(epoch from %s) * 1000)::bigint::text'
    when c.kind = 'timestamp' then '(extract(epoch from %s) * 1000000)::bigint::text'
    when c.kind = 'timestamptz' then 'to_char(%s at time zone ''UTC'', ''YYYY-MM-DD"T"HH24:MI:SS'
      || case when digits = 0 then '' when digits > 0 then '.FF' || digits else '.US' end || '"Z"'')' end, c.value);
  if c.as_text is null then
    perform aftercommit.adopt_refuse(format('column "%s" has type %s, which --%s cannot use', c.name, type_id::regtype, flag),
      'Use a column of text, uuid, json, bytea, an integer, a boolean, an enum or a timestamp.');
  end if;
  return c;
end $$;

-- SQL for the bytes that a converter makes of a column.
create function aftercommit.adopt_bytes(c aftercommit.adopted_column, converter text) returns text
language plpgsql immutable as $$
declare
  type text := case c.kind when 'int2' then 'int16' when 'int4' then 'int32' when 'int8' then 'int64'
                           when 'bool' then 'boolean' when 'bytea' then 'bytes' when 'timestamp' then 'int64'
                           else 'string' end;
  name text := case c.kind when 'uuid' then 'Uuid' when 'json' then 'Json' when 'jsonb' then 'Json' end;
  json text := format(case when type in ('string', 'bytes') then 'coalesce(aftercommit.connect_string(%s), ''null'')'
                           else 'coalesce(%s, ''null'')' end, c.as_text);
begin
  if converter = 'string' then
    return case c.kind when 'bytea' then c.value || '::bytea' else format('convert_to(%s, ''UTF8'')', c.as_text) end;
  elsif converter = 'json-schema' and c.kind in ('enum', 'timestamp', 'timestamptz') then
    perform aftercommit.adopt_refuse(format('json-schema cannot describe column "%s"', c.name),
                                     'Use a column of text, uuid, json, bytea, an integer or a boolean.');
  elsif converter = 'json-schema' then
    json := format('%L || %s || ''}''',
                   format('{"schema":{"type":"%s","optional":%s%s},"payload":', type, c.optional::text,
                          ',"name":"io.debezium.data.' || name || '","version":1'), json);
  end if;
  return format('convert_to(%s, ''UTF8'')', json);
end $$;

-- SQL for a row's topic.
create function aftercommit.adopt_topic(adopted regclass, options jsonb) returns text language plpgsql stable as $$
declare
  template text := options ->> 'topic';
  regex text := '^(?:' || (options ->> 'route_regex') || ')$';
  route text;
  piece text;
  pieces text[];
begin
  if template collate "C" !~ '^([a-zA-Z0-9._-]|\$\{routedByValue\}|\$[1-9])+$' or template like '%.'
     or (template ~ '\$[1-9]') <> (regex is not null) then
    perform aftercommit.adopt_refuse(format('--topic "%s" cannot be made into a topic''s name', template),
      'Use letters, digits, dots, hyphens, underscores and ${routedByValue}, and with --route-regex its groups $1 to $9. '
      'In a shell, put it in single quotes.');
  elsif strpos(template, '$') = 0 then
    return quote_literal(template) || '::text';
  end if;
  route := (aftercommit.adopt_column(adopted, options ->> 'route_column', 'route-column')).as_text;
  perform regexp_match('', regex);
  for piece in select m[1] from regexp_matches(template, '[^$]+|\$[1-9]|\$\{routedByValue\}', 'g') m loop
    pieces := pieces || case when piece like '${%' then route
                             when piece like '$%'
                             then format('coalesce((regexp_match(%s, %L))[%s], '''')', route, regex, right(piece, 1))
                             else quote_literal(piece) end;
  end loop;
  return case when regex is null then array_to_string(pieces, ' || ')
              else format('case when %1$s ~ %2$L then %3$s else %1$s end', route, regex, array_to_string(pieces, ' || ')) end;
exception when invalid_regular_expression then
  perform aftercommit.adopt_refuse('--route-regex: ' || sqlerrm, 'Write it as PostgreSQL does. Groups have no names.');
end $$;

-- SQL for the headers, from the id and placements such as `tenant`, `tenant:header` and `tenant:header:x-tenant`.
create function aftercommit.adopt_headers(adopted regclass, id text, placements jsonb, out headers text,
                                          out content_type text) language plpgsql stable as $$
declare
  names text[] := '{id}';
  texts text[] := array[id];
  part text[];
  name text;
  value text;
begin
  for part in select regexp_split_to_array(p, '\s*:\s*') from jsonb_array_elements_text(placements) p loop
    name := coalesce(part[3], part[1]);
    if lower(coalesce(part[2], 'header')) <> 'header' or cardinality(part) > 3 then
      perform aftercommit.adopt_refuse(format('--headers: cannot place "%s"', array_to_string(part, ':')),
        'Write COLUMN or COLUMN:header:NAME. Columns cannot go into an envelope or choose the partition.');
    elsif name = any (names) then
      perform aftercommit.adopt_refuse(format('--headers: header "%s" is there twice', name), 'Give one another name.');
    end if;
    value := (aftercommit.adopt_column(adopted, part[1], 'headers')).as_text;
    if lower(name) = 'content-type' then
      content_type := value;
    else
      perform aftercommit.flatten_headers(jsonb_build_object(name, null));
      names := names || name;
      texts := texts || value;
    end if;
  end loop;
  headers := format('jsonb_object(%L::text[], array[%s])', names, array_to_string(texts, ', '));
end $$;

-- The body of the table's trigger function.
create function aftercommit.adopt_body(adopted regclass, options jsonb) returns text language plpgsql stable as $$
declare
  id aftercommit.adopted_column := aftercommit.adopt_column(adopted, options ->> 'id_column', 'id-column');
  key aftercommit.adopted_column := aftercommit.adopt_column(adopted, options ->> 'key_column', 'key-column');
  payload aftercommit.adopted_column := aftercommit.adopt_column(adopted, options ->> 'payload_column', 'payload-column');
  topic text := aftercommit.adopt_topic(adopted, options);
  extra record := aftercommit.adopt_headers(adopted, id.as_text, options -> 'headers');
  value text := aftercommit.adopt_bytes(payload, options ->> 'value_format');
  -- The event router needs no type, so a table may lack the column.
  type_column text := coalesce(options ->> 'type_column', (select min(attname::text) from pg_attribute
                                                           where attrelid = adopted and lower(attname::text) = 'type'));
  type text := 'null';
begin
  if type_column is not null then
    type := (aftercommit.adopt_column(adopted, type_column, 'type-column')).as_text;
  end if;
  if (options -> 'tombstone_on_empty')::boolean then
    value := format('case when %s ~ ''[^\u0001-\u0020]'' then %s end', payload.as_text, value);
  end if;
  return format('
declare
  topic text := %s;
begin
  if current_setting(''session_replication_role'') = ''replica'' then
    -- A logical replica is sent the event with the row.
    if exists (select from pg_stat_subscription where pid = pg_backend_pid()) then
      return null;
    end if;
  end if;
  perform aftercommit.emit(topic, %s,
    coalesce(nullif(%s, ''''), topic),
    %s,
    id => %s,
    headers => %s,
    content_type => %s);
  return null;
end', topic, aftercommit.adopt_bytes(key, options ->> 'key_format'), type, value,
    -- Consumers take two events with one id as one, and two tables' numbers would collide.
    case when id.kind in ('uuid', 'text', 'varchar', 'bpchar', 'citext')
         then format('case when octet_length(%1$s) between 1 and 255 then %1$s end', id.as_text) else 'null' end,
    extra.headers,
    coalesce(extra.content_type, case when payload.kind in ('json', 'jsonb') or options ->> 'value_format' <> 'string'
                                      then '''application/json''' else 'null' end));
end $$;

-- Whether all the topics of one pattern fit another.
create function aftercommit.adopt_covers(wide text, narrow text) returns boolean language sql immutable
return narrow = wide or (right(wide, 1) = '*' and starts_with(narrow, left(wide, -1)));

-- Once the trigger is there, an insert for a topic that the service does not own fails. Refuses if that is sure to
-- happen, and otherwise says whether it can.
create function aftercommit.adopt_check_topics(adopted regclass, options jsonb) returns boolean
language plpgsql stable as $$
declare
  template text := options ->> 'topic';
  prefix text := split_part(template, '$', 1);
  wanted text := case when prefix = template then template else prefix || '*' end;
  stray text;
begin
  if not exists (select from aftercommit.owned
                 where aftercommit.adopt_covers(pattern, wanted) or aftercommit.adopt_covers(wanted, pattern)) then
    stray := wanted;
  else
    execute format('select t from (select coalesce(%s, '''') as t from %s new limit 100000) sample
                    where aftercommit.size_limit(t) is null or not aftercommit.is_topic_name(t) limit 1',
                   aftercommit.adopt_topic(adopted, options), adopted) into stray;
  end if;
  if stray is not null then
    perform aftercommit.adopt_refuse(
      format('rows of %s go to topic "%s", which this service cannot publish to', adopted, left(stray, 300)),
      'Check the routing, or add the topic to AFTERCOMMIT_TOPICS and restart the sidecar.');
  end if;
  return not exists (select from aftercommit.owned
                     where aftercommit.adopt_covers(pattern, case when options ->> 'route_regex' is null then wanted else '*' end));
end $$;
