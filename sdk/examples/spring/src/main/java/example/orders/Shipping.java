package example.orders;

import io.cloudevents.CloudEvent;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.springframework.jdbc.core.simple.JdbcClient;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.stereotype.Component;
import org.springframework.transaction.annotation.Transactional;
import tools.jackson.databind.json.JsonMapper;

/** Would be another service, with a database of its own. */
@Component
class Shipping {
    private final Outbox outbox;
    private final JdbcClient jdbc;
    private final JsonMapper json;

    Shipping(Outbox outbox, JdbcClient jdbc, JsonMapper json) {
        this.outbox = outbox;
        this.jdbc = jdbc;
        this.json = json;
    }

    /** The claim commits with the shipment, so an event that comes again does nothing. */
    @KafkaListener(topics = "${orders.topic}")
    @Transactional
    public void ship(ConsumerRecord<String, CloudEvent> record) {
        CloudEvent event = record.value();
        if (event == null || !event.getType().equals("order.created") || !outbox.claim("shipping", event.getId())) {
            return;
        }
        var order = json.readValue(event.getData().toBytes(), Orders.Details.class);
        jdbc.sql("insert into shipments values (?, ?, ?)")
                .params(Long.valueOf(record.key()), order.customer(), event.getExtension("tenant"))
                .update();
    }
}
