import{D,Dt as b,Et as m,Gt as C,Ot as i,P,Rn as o,S,St as c,_,at as u,ct as d,hr as f,mt as p,n,tn as h,x,xt as l,y,yr as v}from"./index-DywwFwyS.js";import{t}from"./Bench-DVVKcV7X.js";import{t as g}from"./source-CCQ3IiAJ.js";import{n as s,r,t as w}from"./usePreview-D8RfS_td.js";import{t as T}from"./values-DOVAc4kZ.js";import{t as E}from"./Review-CHirUW7_.js";import{n as e,t as O}from"./ReadOnly-KtxgjeF7.js";import{t as k}from"./SaveBar-SPO6axBh.js";var A=v(f(),1),j=o(),M=`apiVersion: slipway.dev/v1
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
`;function N(){let{name:D}=i({from:`/edit/catalog`}),[b,C,o]=[d(`catalog`,D,M),P(`publish`),e(`catalog`,D)];return j.jsx(y,{title:D?`Fields of ${D}`:`New catalog`,under:D?j.jsx(m,{to:`/catalogs/$name`,params:{name:D},children:D}):j.jsx(m,{to:`/catalogs`,children:`Catalogs`}),children:o?j.jsx(O,{lock:o}):C?j.jsx(S,{query:b,children:b=>j.jsx(a,{stored:D,initial:b},D)}):j.jsx(x,{children:`Writing a catalog takes the role author.`})})}function a({stored:m,initial:i}){let P=n(`catalog ${m??``}`),o=P.value??i,[d,f]=A.useState({}),[x,y]=A.useState(),[v,e]=[u().data,b()],O=s({text:o,values:T(d)},async({text:D,values:b},m)=>c(p.POST(`/v1/previews/record`,{signal:m,body:{draft:await l(D),record:{name:``,values:b}}}))),M=new g(o).textAt([`metadata`,`name`]),N=M!==m&&v?.some(({metadata:D})=>D.name===M);return j.jsxs(j.Fragment,{children:[N&&j.jsxs(D,{tone:`warn`,children:[`There is a catalog `,M,` already. Give this one another name.`]}),j.jsxs(`div`,{className:`split`,children:[j.jsx(t,{text:o,onChange:P.set,schema:`fields`,heads:[{label:`Name`,path:[`metadata`,`name`],span:1,fixed:!!m},{label:`Title`,path:[`spec`,`title`],span:2},{label:`Use`,path:[`spec`,`use`],span:1,choices:[`exclusive`,`shared`],fixed:!!m}],preview:O.data}),j.jsx(_,{title:`Preview of the record form`,children:j.jsx(S,{query:O,children:D=>D.entries?.length?j.jsx(r,{entries:D.entries,values:d,errors:w(D),onChange:({key:D},b)=>f({...d,[D]:b})}):j.jsx(h,{c:`dimmed`,children:`There are no fields to show.`})})})]}),j.jsx(k,{draft:P,children:j.jsx(C,{variant:`filled`,disabled:N,onClick:()=>void l(o).then(y),children:`Review the plan`})}),x&&j.jsx(E,{title:`Save ${M}`,verb:`Save`,change:{files:[x]},onClose:()=>y(void 0),onStarted:P.discard,onReleased:()=>void e({to:`/catalogs/$name`,params:{name:M}})})]})}export{N as CatalogEditor};