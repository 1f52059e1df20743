// Places a workload on one cluster, and follows it until it is released.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	berthv1 "example.com/client/gen/berth/v1"
)

func main() {
	address := "127.0.0.1:50051"
	if len(os.Args) > 1 {
		address = os.Args[1]
	}
	if err := run(context.Background(), address); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, address string) error {
	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return err
	}
	defer conn.Close()
	scheduler := berthv1.NewSchedulerServiceClient(conn)

	placed, err := scheduler.Place(ctx, &berthv1.PlaceRequest{
		Workload: &berthv1.PlaceRequest_Placement{Placement: &berthv1.Placement{
			Metadata: &berthv1.ObjectMeta{Name: "web"},
			Spec:     &berthv1.Placement_Spec{NumberOfClusters: proto.Int32(1)},
		}},
	})
	if err != nil {
		return err
	}

	request := &berthv1.WatchDecisionsRequest{Name: "web", MinRevision: placed.Revision}
	for {
		if err := watch(ctx, scheduler, request); status.Code(err) != codes.Unavailable {
			return err
		}
		time.Sleep(time.Second)
	}
}

// watch keeps the last cursor in request, so that calling it again misses no change.
func watch(ctx context.Context, scheduler berthv1.SchedulerServiceClient, request *berthv1.WatchDecisionsRequest) error {
	stream, err := scheduler.WatchDecisions(ctx, request, grpc.WaitForReady(true))
	if err != nil {
		return err
	}
	for {
		event, err := stream.Recv()
		if err != nil {
			return err
		}
		request.Cursor = event.Cursor
		if event.Type == berthv1.WatchDecisionsResponse_Removed {
			fmt.Println("web was released")
			return nil
		}
		if event.Decision != nil {
			var targets []string
			for _, target := range event.Decision.Targets {
				targets = append(targets, target.Name)
			}
			fmt.Println("web runs on", targets)
		}
	}
}
