package example.orders;

import java.util.Map;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.stereotype.Component;
import org.springframework.transaction.annotation.Propagation;
import org.springframework.transaction.annotation.Transactional;
import tools.jackson.databind.json.JsonMapper;

/** All that a service needs of Aftercommit. Outside a transaction, both methods throw. */
@Component
@Transactional(propagation = Propagation.MANDATORY)
class Outbox {
    private final JdbcClient jdbc;
    private final JsonMapper json;

    Outbox(JdbcClient jdbc, JsonMapper json) {
        this.jdbc = jdbc;
        this.json = json;
    }

    /** Returns the event's id. JDBC binds a String as varchar, hence the casts. */
    public String emit(String topic, String key, String type, Object payload, Map<String, String> headers) {
        return jdbc.sql("select aftercommit.emit(?, ?::text, ?, ?::json, headers => ?::jsonb)")
                .params(topic, key, type, json.writeValueAsString(payload), json.writeValueAsString(headers))
                .query(String.class)
                .single();
    }

    /** True the first time. */
    public boolean claim(String consumer, String eventId) {
        return jdbc.sql("select aftercommit.claim(?, ?)").params(consumer, eventId).query(Boolean.class).single();
    }
}
