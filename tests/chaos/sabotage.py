"""Ways to break the outbox in one database, each named after what the checker must then find."""

SABOTAGE = {
    # Forgets one commit in twenty.
    "lost": """
        create function forget() returns trigger language plpgsql
          as 'begin return case when new.pos % 20 <> 0 then new end; end';
        create trigger forget before insert on aftercommit.stamp for each row execute function forget()""",
    # Stores one event in twenty twice.
    "repeated": """
        create function repeat_event() returns trigger language plpgsql as $$
        begin
          new.n := new.n + 1e12;
          new.armed_by := null;
          insert into aftercommit.event values (new.*);
          return null;
        end $$;
        create trigger repeat_event after insert on aftercommit.event for each row
          when (new.n < 1e12 and new.n % 20 = 0) execute function repeat_event()""",
    # Sends a transaction's events backwards.
    "out_of_order": "alter sequence aftercommit.serial increment -1 restart 1000000000000",
    # Announces at once, outside the transaction, as a service without an outbox does.
    "phantom": """
        create extension dblink;
        create or replace function aftercommit.emit(topic text, key text, type text, payload text,
          id text default null, subject text default null, headers jsonb default null,
          content_type text default null, deliver_at timestamptz default null)
        returns text language plpgsql security definer as $$
        begin
          if dblink_get_connections() is null then
            perform dblink_connect('outside', format('host=127.0.0.1 port=%s dbname=%s user=postgres',
                                                     current_setting('port'), current_database()));
          end if;
          select sent.id into id from dblink('outside', format(
            'select aftercommit.emit(%L, %L, %L, %L::bytea)', topic, key, type, payload)) sent (id text);
          perform pg_sleep(0.1);
          return id;
        end $$;
        alter function aftercommit.emit(text, text, text, text, text, text, jsonb, text, timestamptz)
          owner to postgres;
        grant execute on all functions in schema aftercommit to public""",
}
