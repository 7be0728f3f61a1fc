// Commit creates an order and announces it, in one transaction: commit ORDER_ID TOTAL
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	pb "example.com/shop/aftercommitv1"
)

func text(value string) *pb.Value {
	return &pb.Value{Kind: &pb.Value_Text{Text: value}}
}

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: commit ORDER_ID TOTAL")
	}
	orderID, total := os.Args[1], os.Args[2]
	payload, err := json.Marshal(map[string]string{"total": total})
	if err != nil {
		log.Fatal(err)
	}
	conn, err := grpc.NewClient("unix:"+os.Getenv("AFTERCOMMIT_SOCKET"),
		grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()

	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	response, err := pb.NewOutboxClient(conn).Commit(ctx, &pb.CommitRequest{
		// With a key, the call is safe to repeat after a timeout.
		IdempotencyKey: "create-order-" + orderID,
		Statements: []*pb.Statement{{
			Sql:    "insert into orders (id, total) values ($1, $2)",
			Params: []*pb.Value{text(orderID), text(total)},
		}},
		Events: []*pb.Event{{
			Topic:   cmp.Or(os.Getenv("TOPIC"), "orders"),
			KeyKind: &pb.Event_Key{Key: orderID},
			Type:    "order.created",
			Payload: &pb.Event_Json{Json: string(payload)},
		}},
	}, grpc.WaitForReady(true))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(response.EventIds[0])
}
