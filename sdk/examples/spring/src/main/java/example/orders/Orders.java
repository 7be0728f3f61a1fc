package example.orders;

import jakarta.persistence.EntityManager;
import java.math.BigDecimal;
import java.util.Map;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.PutMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RequestHeader;
import org.springframework.web.bind.annotation.RestController;

@RestController
class Orders {
    record Details(String customer, BigDecimal total) {}

    private final EntityManager entities;
    private final Outbox outbox;
    private final String topic;

    Orders(EntityManager entities, Outbox outbox, @Value("${orders.topic}") String topic) {
        this.entities = entities;
        this.outbox = outbox;
        this.topic = topic;
    }

    @PostMapping("/orders")
    @Transactional
    public long place(@RequestBody Details details, @RequestHeader String tenant) {
        var order = new Order();
        order.customer = details.customer();
        order.total = details.total();
        entities.persist(order);
        outbox.emit(topic, order.id.toString(), "order.created", details, Map.of("ce_tenant", tenant));
        return order.id;
    }

    /** Hibernate sends this update at commit, after emit(). If it fails, there is no event. */
    @PutMapping("/orders/{id}/total")
    @Transactional
    public void reprice(@PathVariable long id, @RequestBody BigDecimal total) {
        var order = entities.find(Order.class, id);
        order.total = total;
        outbox.emit(topic, order.id.toString(), "order.repriced", new Details(order.customer, total), Map.of());
    }
}
