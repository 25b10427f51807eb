import{Ct as e,Ht as l,M,Pn as C,T,Tt as a,Zt as o,_,at as c,b,dr as u,dt as d,h,hr as p,n,nt as f,vt as g,wt as s,y,yt as v}from"./index-BGYhvIpK.js";import{t}from"./Bench-CYOMGXau.js";import{t as x}from"./source-P0p5GzwB.js";import{n as S,r,t as w}from"./usePreview-CzkT7b50.js";import{t as i}from"./values-DOVAc4kZ.js";import{t as E}from"./Review-czNNI3Nz.js";import{n as D,t as O}from"./ReadOnly-CXhygmlY.js";import{t as k}from"./SaveBar-hUJaGs0_.js";var A=p(u(),1),j=C(),m=`apiVersion: slipway.dev/v1
kind: Catalog
metadata:
  name: machines
spec:
  title: Machines
  use: exclusive
  fields:
    - key: ip
      type: string
      title: Address
      span: 2
      format: ipv4
      unique: true
`;function N(){let{name:l}=a({from:`/edit/catalog`}),[C,T,o]=[c(`catalog`,l,m),M(`publish`),D(`catalog`,l)];return j.jsx(_,{title:l?`Fields of ${l}`:`New catalog`,under:l?j.jsx(e,{to:`/catalogs/$name`,params:{name:l},children:l}):j.jsx(e,{to:`/catalogs`,children:`Catalogs`}),children:o?j.jsx(O,{lock:o}):T?j.jsx(b,{query:C,children:e=>j.jsx(P,{stored:l,initial:e},l)}):j.jsx(y,{children:`Writing a catalog takes the role author.`})})}function P({stored:e,initial:M}){let C=n(`catalog ${e??``}`),a=C.value??M,[_,c]=A.useState({}),[u,p]=A.useState(),[y,D]=[f().data,s()],O=S({text:a,values:i(_)},async({text:e,values:l},M)=>v(d.POST(`/v1/previews/record`,{signal:M,body:{draft:await g(e),record:{name:``,values:l}}}))),m=new x(a).textAt([`metadata`,`name`]),N=m!==e&&y?.some(({metadata:e})=>e.name===m);return j.jsxs(j.Fragment,{children:[N&&j.jsxs(T,{tone:`warn`,children:[`There is a catalog `,m,` already. Give this one another name.`]}),j.jsxs(`div`,{className:`split`,children:[j.jsx(t,{text:a,onChange:C.set,schema:`fields`,heads:[{label:`Name`,path:[`metadata`,`name`],span:1,fixed:!!e},{label:`Title`,path:[`spec`,`title`],span:2},{label:`Use`,path:[`spec`,`use`],span:1,choices:[`exclusive`,`shared`],fixed:!!e}],preview:O.data}),j.jsx(h,{title:`Preview of the record form`,children:j.jsx(b,{query:O,children:e=>e.entries?.length?j.jsx(r,{entries:e.entries,values:_,errors:w(e),onChange:({key:e},l)=>c({..._,[e]:l})}):j.jsx(o,{c:`dimmed`,children:`There are no fields to show.`})})})]}),j.jsx(k,{draft:C,children:j.jsx(l,{variant:`filled`,disabled:N,onClick:()=>void g(a).then(p),children:`Review the plan`})}),u&&j.jsx(E,{title:`Save ${m}`,verb:`Save`,change:{files:[u]},onClose:()=>p(void 0),onStarted:C.discard,onReleased:()=>void D({to:`/catalogs/$name`,params:{name:m}})})]})}export{N as CatalogEditor};