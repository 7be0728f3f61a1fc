-- What may be emitted. These are bound when created and inlined into their callers.

create function aftercommit.is_topic_name(topic text) returns boolean language sql immutable
return octet_length(topic) <= 249 and topic collate "C" !~ '[^a-zA-Z0-9._-]' and topic not in ('', '.', '..');

-- How large an event for this topic may be; null unless the service owns it and Kafka would take its name.
create function aftercommit.size_limit(topic text) returns int language sql stable return null::int;

-- Keeps size_limit() in step with the table of patterns. Reading that table would add a sixth to emit()'s cost.
create function aftercommit.compile_owned() returns trigger
language plpgsql security definer set search_path = pg_catalog, pg_temp as $$
declare
  body text;
begin
  perform pg_advisory_xact_lock(hashtext('aftercommit.compile_owned'));
  select coalesce('case ' || string_agg(format('when topic collate "C" ~ %L then %s', '^(?:' || names || ')$', max_bytes),
                                        ' ' order by max_bytes desc) || ' end', 'null::int')
  into body
  from (select max_bytes, string_agg(case when pattern in ('*', '.*', '..*') then '(?![.][.]?$|$)' else '' end
                                     || replace(replace(pattern, '.', '[.]'), '*', '[a-zA-Z0-9._-]*'),
                                     '|' order by pattern) as names
        from aftercommit.owned where pattern not in ('.', '..') group by max_bytes) limits;
  if body is distinct from obj_description('aftercommit.size_limit'::regproc, 'pg_proc') then
    execute 'create or replace function aftercommit.size_limit(topic text) returns int language sql stable return '
            || body;
    execute format('comment on function aftercommit.size_limit is %L', body);
  end if;
  return null;
end $$;
create trigger compile after insert or update or delete on aftercommit.owned
  for each statement execute function aftercommit.compile_owned();

-- Never reads a value that is stored out of line.
create function aftercommit.event_size(key bytea, payload bytea, id text, type text, subject text,
                                       content_type text, headers text[]) returns int language sql stable
return coalesce(octet_length(payload), 0) + coalesce(octet_length(key), 0) + octet_length(id)
     + coalesce(octet_length(type), 0) + coalesce(octet_length(subject), 0)
     + coalesce(octet_length(content_type), 0) + coalesce(pg_column_size(headers), 0);

create function aftercommit.admits(topic text, type text, size int) returns boolean language sql stable
return size <= aftercommit.size_limit(topic) and octet_length(topic) <= 249 and type <> '';

create function aftercommit.is_id(id text) returns boolean language sql immutable
return octet_length(id) between 1 and 255;

-- Says why an event was not admitted.
create function aftercommit.refuse(topic text, type text, id text, size bigint) returns void
language plpgsql set search_path = pg_catalog, pg_temp as $$
declare
  allowed int := aftercommit.size_limit(topic);
begin
  if aftercommit.is_topic_name(topic) is not true then
    raise 'could not emit: % is not a topic name that Kafka accepts', quote_nullable(left(topic, 300))
      using errcode = 'AC002', hint = 'Use 1 to 249 letters, digits, dots, hyphens and underscores.';
  elsif allowed is null then
    raise 'could not emit: this service does not own topic "%"', topic using errcode = 'AC001',
      hint = coalesce('It owns ' || (select string_agg(pattern, ', ' order by pattern) from aftercommit.owned)
                        || '. AFTERCOMMIT_TOPICS sets the list.',
                      'It owns none yet. Start the sidecar once, or run `aftercommit migrate --source NAME`.');
  elsif coalesce(type, '') = '' then
    raise 'could not emit to topic "%": the event has no type', topic using errcode = 'AC005';
  elsif not aftercommit.is_id(id) then
    raise 'could not emit to topic "%": an id must have 1 to 255 bytes', topic using errcode = 'AC005';
  end if;
  raise 'could not emit to topic "%": the event has % bytes with its key and headers, and the limit is %',
    topic, size, allowed
    using errcode = 'AC003', hint = 'Emit a reference to the data, or raise max_event_size and the topic''s limit.';
end $$;

-- Checks a JSON object of headers, and gives its names and values in turn.
create function aftercommit.flatten_headers(headers jsonb) returns text[]
language plpgsql immutable strict set search_path = pg_catalog, pg_temp as $$
declare
  name text;
  value jsonb;
  flat text[];
begin
  if headers = 'null' then
    return null;
  elsif jsonb_typeof(headers) <> 'object' then
    raise 'could not emit: headers must be a JSON object, not a JSON %', jsonb_typeof(headers)
      using errcode = 'AC004';
  end if;
  for name, value in select * from jsonb_each(headers) loop
    if lower(btrim(name)) in ('ce_specversion', 'ce_id', 'ce_source', 'ce_type', 'ce_time', 'ce_subject',
                              'ce_committoken', 'ce_replay', 'ce_resend', 'content-type') then
      raise 'could not emit: header "%" is reserved', name using errcode = 'AC004',
        hint = 'The id, type, subject and content type are arguments of their own.';
    elsif name = '' or jsonb_typeof(value) in ('object', 'array') then
      raise 'could not emit: header "%" needs a name and a single value', left(name, 300) using errcode = 'AC004';
    end if;
    flat := array_append(flat, name);
    flat := array_append(flat, value #>> '{}');
  end loop;
  return flat;
end $$;

-- Records the source and renews its patterns. Patterns that nobody renews expire; see tidy().
create function aftercommit.register(source text, patterns text[], max_bytes int) returns void
language plpgsql as $$
declare
  known text := (select o.source from aftercommit.outbox o);
begin
  if known is null then
    update aftercommit.outbox o set source = coalesce(o.source, register.source) returning o.source into known;
  end if;
  if known <> source then
    raise 'this database''s outbox belongs to "%", not to "%"', known, source using errcode = 'AC006',
      hint = format('Give each service a database of its own. If it was renamed, run: update aftercommit.outbox set source = %L', source);
  end if;
  insert into aftercommit.owned (pattern, max_bytes)
  select distinct p, register.max_bytes from unnest(patterns) p order by p
  on conflict (pattern) do update set max_bytes = excluded.max_bytes, seen_at = now();
end $$;

-- Names the first right that the current role lacks to run a sidecar.
create function aftercommit.check_grants() returns void language plpgsql as $$
declare
  missing text;
begin
  select format('%s on %s', r.name, c.oid::regclass) into missing
  from pg_class c join (values ('r', 'select'), ('r', 'insert'), ('r', 'update'), ('r', 'delete'),
                               ('S', 'usage'), ('S', 'select')) r (kind, name) on r.kind = c.relkind::text
  where c.relnamespace = 'aftercommit'::regnamespace
    and not case c.relkind when 'S' then has_sequence_privilege(c.oid, r.name)
                           else has_table_privilege(c.oid, r.name) end
  union all
  select format('execute on function %s', p.oid::regprocedure) from pg_proc p
  where p.pronamespace = 'aftercommit'::regnamespace and not has_function_privilege(p.oid, 'execute')
  limit 1;
  if found then
    raise 'role "%" lacks the grant %', current_user, missing using errcode = 'insufficient_privilege';
  end if;
end $$;
