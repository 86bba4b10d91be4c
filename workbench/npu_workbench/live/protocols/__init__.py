"""What boards say, decoded from bytes. Nothing here touches a port or a clock."""
