// Subscribe ships each order once. The acknowledgement carries the insert, so this needs no database driver.
package main

import (
	"context"
	"log"
	"os"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	pb "example.com/shop/aftercommitv1"
)

func ship(delivery *pb.SubscribeResponse) *pb.SubscribeRequest {
	return &pb.SubscribeRequest{Step: &pb.SubscribeRequest_Ack_{Ack: &pb.SubscribeRequest_Ack{
		DeliveryId: delivery.DeliveryId,
		Statements: []*pb.Statement{{
			Sql:    "insert into shipments (order_id) values ($1)",
			Params: []*pb.Value{{Kind: &pb.Value_Text{Text: string(delivery.GetKey())}}},
		}},
	}}}
}

func consume(inbox pb.InboxClient) error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	stream, err := inbox.Subscribe(ctx, grpc.WaitForReady(true))
	if err != nil {
		return err
	}
	request := &pb.SubscribeRequest{Step: &pb.SubscribeRequest_Open_{
		Open: &pb.SubscribeRequest_Open{Subscription: "shipping", MaxInFlight: 8},
	}}
	for {
		if err := stream.Send(request); err != nil {
			return err
		}
		delivery, err := stream.Recv()
		if err != nil {
			return err
		}
		request = ship(delivery)
	}
}

func main() {
	conn, err := grpc.NewClient("unix:"+os.Getenv("AFTERCOMMIT_SOCKET"),
		grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		log.Fatal(err)
	}
	for {
		log.Printf("subscribing again: %v", consume(pb.NewInboxClient(conn)))
		time.Sleep(time.Second)
	}
}
