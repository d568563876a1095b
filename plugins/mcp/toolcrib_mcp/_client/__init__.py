"""The MCP client, which turns a server's tools into toolcrib tools.

connection     `connect`, for one server in a `with` block
configured     the servers in the configuration, which `server_list` reads
endpoint       describes a server to connect to; both of the above create these
remote         one server's tools; it reconnects when necessary
link           one connection to a server, over `stdio` or `http`
process        starts and ends a server's program, in a sandbox that `confinement` prepares
loop           the background event loop on which all connections run
"""
